site_name: leastwise
site_description: Exact, fast regression, honestly compared
theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]
markdown_extensions:
  - tables
  - pymdownx.superfences
  - pymdownx.arithmatex: {generic: true}
  - toc: {permalink: true}
extra_javascript:
  - https://cdn.jsdelivr.net/npm/mathjax@3.2.2/es5/tex-chtml.js
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options: {warnings: false}
            docstring_section_style: list
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            members: false
            inherited_members: true
validation:
  anchors: warn
  omitted_files: warn
nav:
  - index.md
  - tutorial.md
  - tutorial-formulas.md
  - coming-from.md
  - From a table:
      - commands.md
      - reading.md
      - columns.md
      - comparison.md
      - formulas.md
      - untidy.md
      - report.md
      - large-data.md
      - model-file.md
  - In Python:
      - estimators.md
      - features.md
      - uncertainty.md
      - experiments.md
      - api.md
  - Methods:
      - methods/least-squares.md
      - methods/ridge.md
      - methods/lasso.md
      - methods/elastic-net.md
      - methods/glm.md
      - methods/huber.md
      - methods/quantile.md
      - methods/bayesian.md
      - methods/local.md
      - methods/gaussian-process.md
  - Studies:
      - studies/polynomial.md
      - studies/crowd.md
      - studies/shrinkage.md
      - studies/housing.md
  - The project:
      - benchmarks.md
      - limits.md
      - architecture.md
