site_name: invenc
use_directory_urls: false  # So that site/index.html works straight from the disk.
theme:
  name: readthedocs
  highlightjs: false  # It would be fetched from the internet.
  navigation_depth: 2
extra_css: [style.css]
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - index.md
  - Start:
      - tour.md
      - glossary.md
      - install.md
  - Use:
      - dashboard.md
      - figures.md
      - live.md
      - teaching.md
      - serving.md
      - cli.md
      - api.md
      - operators.md
      - priors.md
      - inspect.md
      - extending.md
      - sweeps.md
      - gpu.md
      - formats.md
  - Understand:
      - mathematics.md
      - robustness.md
      - representers.md
      - reproduction.md
      - performance.md
      - architecture.md
  - Reference:
      - Overview: reference/index.md
      - Settings: reference/settings.md
      - Built-in parts: reference/parts.md
      - Commands: reference/commands.md
      - invenc.operators: reference/operators.md
      - invenc.operators.kernels: reference/operators.kernels.md
      - invenc.solvers: reference/solvers.md
      - invenc.data: reference/data.md
      - invenc.metrics: reference/metrics.md
      - invenc.problems: reference/problems.md
      - invenc.config: reference/config.md
      - invenc.nn: reference/nn.md
      - invenc.models: reference/models.md
      - invenc.training: reference/training.md
      - invenc.analysis: reference/analysis.md
      - invenc.inspection: reference/inspection.md
      - invenc.representer: reference/representer.md
      - invenc.workflows: reference/workflows.md
      - invenc.experiments: reference/experiments.md
      - invenc.register: reference/register.md
      - invenc.views: reference/views.md
      - invenc.notebook: reference/notebook.md
