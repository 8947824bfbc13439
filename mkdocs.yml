site_name: marginwise
theme:
  name: readthedocs
  highlightjs: false
validation:
  omitted_files: warn
  anchors: warn
nav:
  - index.md
  - Guides:
      - guides/credit.md
      - guides/clinical.md
      - guides/tariff.md
      - guides/panel.md
      - guides/large.md
      - guides/r.md
  - Methods:
      - methods/fit.md
      - methods/estimates.md
      - methods/screening.md
      - methods/solver.md
      - papers.md
      - reproductions.md
  - Reference:
      - formula.md
      - targets.md
      - decisions.md
      - validation.md
      - revisions.md
      - svm.md
      - files.md
      - export.md
      - model-file.md
      - performance.md
      - limits.md
      - api.md
  - contributing.md
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options:
              warn_unknown_params: false
              warn_missing_types: false
            filters: ["!^_"]
            inherited_members: true
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            merge_init_into_class: true
