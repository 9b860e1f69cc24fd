"""The three generators that the paper compares with. It gives their settings; their layers are our reading."""

from opal_keras.baselines.baseline import Baseline
from opal_keras.baselines.bm_vae import BMVAE
from opal_keras.baselines.bs_lstm import BSLSTM
from opal_keras.baselines.cg_gan import CGGAN

BASELINES: dict[str, type[Baseline]] = {"bm-vae": BMVAE, "bs-lstm": BSLSTM, "cg-gan": CGGAN}

__all__ = ["BASELINES", "BMVAE", "BSLSTM", "CGGAN", "Baseline"]
