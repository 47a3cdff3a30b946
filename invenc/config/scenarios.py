"""The dashboard's guided start. Each scenario is a set of settings, and so an address."""

from typing import NamedTuple


class Scenario(NamedTuple):
    title: str
    watch: str
    settings: dict[str, str]
    trains: bool = False


SCENARIOS = {
    "noise": Scenario(
        "Noise explodes",
        "With almost no regularisation, noise of 1% drowns the reconstruction. Drag λ to the right, and watch the "
        "photograph return and then go soft and dark.",
        {"problem.operator.kind": "gaussian", "regularise.penalty": "identity", "regularise.lam": "1e-6"},
    ),
    "edges": Scenario(
        "Real edges ring",
        "The solver assumes that the picture wraps round, and the camera did not, so ripples spread from the border. "
        "Switch on “Solve for the border too” in the sidebar.",
        {"problem.operator.kind": "motion", "problem.edges": "real", "regularise.lam": "0.005"},
    ),
    "wedge": Scenario(
        "What a limited angle cannot see",
        "This scan turns through only 90°. The skull's edges that no beam grazes are smeared, whatever λ is. Switch on "
        "“Fourier magnitudes” to see the missing wedge. Then widen the span in the sidebar, and watch it close.",
        {
            "problem.operator.kind": "radon",
            "problem.operator.span": "90",
            "problem.noise": "0.002",
            "regularise.photo": "phantom",
            "regularise.size": "128",
            "regularise.lam": "0.0005",
            "regularise.tv_lam": "0.0003",
        },
    ),
    "sparse": Scenario(
        "The norm picks the form",
        "Each pair of fits has the same points and operator. Drag λ or a point: the Hilbert norms keep one atom a "
        "point, and the sparse ones only a few.",
        {"page": "representers", "representer.lam": "0.3"},
    ),
    "orthogonal": Scenario(
        "Tied weights turn orthogonal",
        "Nothing constrains this weight, but Wᵀ has to undo it. As it trains, its Gramian becomes the identity and "
        "every singular value moves to 1.",
        {
            "page": "weights",
            "problem.data": "digits",
            "model.layer": "dense",
            "model.depth": "1",
            "model.bottleneck": "16",
            "model.init": "uniform",
            "train.objective": "reconstruct",
            "train.batch": "64",
            "train.steps": "2000",
            "train.rate": "0.003",
        },
        True,
    ),
    "series": Scenario(
        "A short series breaks the inverse",
        "This resolvent decodes with two terms of its series, so its round-trip error grows as it trains. Then raise "
        "“Neumann terms K” in the sidebar, and watch that error fall.",
        {
            "page": "train",
            "model.family": "resolvent",
            "model.depth": "1",
            "model.lam": "1.25",
            "model.terms": "2",
            "train.steps": "300",
        },
        True,
    ),
    "fragile": Scenario(
        "Accuracy costs stability",
        "Fitted without noise, this inverse is all but exact, and a faint δ ruins it. Raise the noise level in the "
        "sidebar to 0.01, and watch CNJ fall tenfold and more.",
        {
            "page": "robustness",
            "problem.noise": "0",
            "model.family": "bounded",
            "model.depth": "1",
            "model.bound": "1000",
        },
    ),
    "prior": Scenario(
        "Learn a regulariser",
        "This prior only practises denoising, yet the deblurred picture passes total variation. Watch the filters "
        "become edge detectors. Then choose another operator in the sidebar: nothing has to be trained again.",
        {"page": "prior", "problem.operator.kind": "motion"},
        True,
    ),
    "passing": Scenario(
        "Pass total variation",
        "This flow is exactly invertible, and keeps what the noise hid in a latent z. Watch it pass Tikhonov within "
        "seconds, and total variation (TV) in a minute or two. It is the preset deblur-best.",
        {
            "page": "train",
            "problem.flips": "true",
            "model.family": "flow",
            "model.latent": "true",
            "model.width": "24",
            "model.inner_depth": "5",
            "train.loss": "logcosh",
            "train.loss_beta": "30",
            "train.batch": "4",
            "train.steps": "2400",
            "train.rate": "0.007",
        },
        True,
    ),
}
