"""How to restore a real measurement."""

from typing import Literal

from invenc.config.base import Config, choice, number


class RestoreConfig(Config):
    method: Literal["tv", "tikhonov", "tsvd", "richardson-lucy"] = choice(
        "tv",
        "Method",
        "Total variation keeps edges; Richardson-Lucy suits photon counts.",
        {"tv": "Total variation", "tsvd": "TSVD", "richardson-lucy": "Richardson-Lucy"},
    )
    lam: float | None = number(None, "Weight λ", 1e-10, 100, "Chosen from the image if unset.")
    rank: int | None = number(None, "TSVD rank K", 1, 10**9, "Chosen from the image if unset.")
    noise: float | None = number(None, "Noise in your image, σ", 0, 1, "Sets the automatic λ. Estimated if unset.")
    steps: int = number(30, "Steps", 1, 10_000, "Richardson-Lucy sharpens, and amplifies noise, as it goes.")
    positive: bool = choice(False, "Non-negative", "Keep the solution at or above black.")

    def unused(self) -> dict[str, str]:
        used = {
            "tv": {"lam", "positive"} | ({"noise"} if self.lam is None else set()),
            "tikhonov": {"lam"},
            "tsvd": {"rank"},
            "richardson-lucy": {"steps", "positive"},
        }[self.method]
        return dict.fromkeys(type(self).model_fields.keys() - used - {"method"}, "This method does not use it.")
