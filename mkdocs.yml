site_name: marginwise
theme:
  name: readthedocs
  highlightjs: false
nav:
  - Start: index.md
  - Examples:
      - examples/panel.md
      - examples/credit.md
      - examples/nested.md
  - Topics:
      - formula.md
      - screening.md
      - knowledge.md
      - scorecards.md
      - regression.md
      - rates.md
      - survival.md
      - ordinal.md
      - dictionaries.md
      - multiclass.md
      - costs.md
      - validation.md
      - effects.md
      - revisions.md
      - monitoring.md
      - selection.md
      - files.md
      - tall.md
      - model-file.md
      - export.md
      - performance.md
      - limits.md
  - Background:
      - solver.md
      - papers.md
      - reproductions.md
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
