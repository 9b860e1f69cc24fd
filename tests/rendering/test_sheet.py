from dataclasses import replace

import numpy as np
import pytest

from opal_keras import OpalError
from opal_keras.palette import PALETTE
from opal_keras.rendering import contact_sheet, preview
from opal_keras.rendering.sheet import font
from tests import drawn


def _count(picture, value):
    return (np.array(picture) == PALETTE[value]).all(-1).sum()


def test_objects_fill_the_grid_row_by_row(horses):
    sheet = contact_sheet(horses[:5], columns=3, size=64, legend=False)
    assert sheet.size == (3 * 76 + 12, 2 * 76 + 12)
    assert sheet.crop((88, 88, 152, 152)).tobytes() == preview(horses[4], 64).tobytes()


def test_the_legend_has_a_swatch_for_each_part_of_each_category(horse):
    person = next(layout for layout in drawn.dataset() if len(layout.parts) == 6 and layout.category == "person")
    sheet = contact_sheet([horse, person], size=64)
    legend = sheet.crop((0, 88, *sheet.size))
    swatch = _count(legend, 5)
    assert swatch > 100
    assert [_count(legend, value) / swatch for value in range(1, 7)] == [2, 2, 2, 2, 1, 0]


def test_accented_letters_have_their_own_glyphs():
    assert len({bytes(font().getmask(letter)) for letter in "eéèêñłжλ\U0010fffd"}) == 9


def test_odd_names_are_drawn(odd_horse):
    other = replace(odd_horse, category="../chévre")
    assert contact_sheet([odd_horse], title="a\nb").tobytes() != contact_sheet([other], title="a\nb").tobytes()


def test_a_part_without_a_mask_is_an_outline(horse, bare_horse):
    assert 0 < _count(preview(bare_horse), 1) < _count(preview(horse), 1) / 5
    parts = [bare if part.name == "body" else part for part, bare in zip(horse.parts, bare_horse.parts, strict=True)]
    mixed = preview(replace(horse, parts=parts))
    assert 0 < _count(mixed, 1) < _count(preview(horse), 1) / 5
    assert _count(mixed, 2) > 0.9 * _count(preview(horse), 2)


def test_an_empty_sheet_is_refused():
    with pytest.raises(OpalError, match="at least one object"):
        contact_sheet([])
