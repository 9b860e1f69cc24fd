"""What an evaluation measured, as text and as plain data."""

from dataclasses import asdict, dataclass
from typing import Any

from opal_keras.evaluation.autoencoders import AutoencoderRow, autoencoder_table
from opal_keras.evaluation.reference import Reference
from opal_keras.evaluation.results import HEADINGS, Comparison, Row, markdown
from opal_keras.layout import Layout

REAL, MEANS = "real against real", "mean boxes and masks"


@dataclass(frozen=True)
class Findings:
    """What an evaluation measured.

    Args:
        subject: What was evaluated.
        settings: The split, the seeds and the temperature.
        reference: The real objects.
        samples: By category, in the order drawn.
        comparison: The samples against the real objects.
        yardsticks: The same for real objects, and for mean boxes with mean masks.
        notes: What could not be measured, and why.
        autoencoders: The measures of each of the model's VAEs.
    """

    subject: str
    settings: dict[str, Any]
    reference: Reference
    samples: dict[str, list[Layout]]
    comparison: Comparison
    yardsticks: dict[str, Comparison]
    notes: list[str]
    autoencoders: dict[str, AutoencoderRow]

    @property
    def description(self) -> str:
        """The objects and the settings, in a sentence."""
        settings = ", ".join(f"{name.replace('_', ' ')} {value}" for name, value in self.settings.items())
        real, training = (sum(map(len, side.values())) for side in (self.reference.real, self.reference.training))
        return f"Against {real:,} real objects, with {training:,} training objects set apart ({settings})."

    def rows(self, name: str) -> dict[str, Row]:
        """The samples' row of a category or a pool, then the yardsticks'."""
        comparisons = {"samples": self.comparison, **self.yardsticks}
        return {who: comparison[name] for who, comparison in comparisons.items() if name in comparison.rows}

    def __str__(self) -> str:
        blocks = [self.description]
        for name, row in self.comparison.rows.items():
            if row.measures:
                rows = self.rows(name)
                lines = [[name, *rows], ["n", *(str(own.count) for own in rows.values())]]
                measures = (measure for measure in row.measures if not measure.startswith("real_"))
                lines += [[HEADINGS[measure], *(own.cell(measure) for own in rows.values())] for measure in measures]
                blocks.append(markdown(lines))
        if self.comparison.too_few:
            blocks.append(self.comparison.too_few)
        if self.autoencoders:
            blocks.append(markdown(autoencoder_table(self.autoencoders)))
        return "\n\n".join([*blocks, *self.notes])

    def to_dict(self) -> dict[str, Any]:
        """Plain data for JSON."""
        return {
            "subject": self.subject,
            "settings": self.settings,
            "notes": self.notes,
            "samples": self.comparison.to_dict(),
            "real": self.yardsticks[REAL].to_dict(),
            "means": self.yardsticks[MEANS].to_dict(),
            "autoencoders": {name: asdict(row) for name, row in self.autoencoders.items()},
        }
