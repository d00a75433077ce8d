site_name: ppcnet
use_directory_urls: false  # so that the site can be read straight from its folder
strict: true
theme: {name: readthedocs, highlightjs: false}
validation: {omitted_files: warn, unrecognized_links: warn, anchors: warn}
markdown_extensions:
  - pymdownx.superfences
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            heading_level: 3
            show_root_heading: true
            show_source: false
            show_bases: false
            filters: ["!^_"]
            docstring_section_style: list
            docstring_options: {warn_missing_types: false}
nav:
  - Start:
      - index.md
      - ideas.md
      - tutorial.md
  - Networks:
      - training.md
      - seeing.md
      - networks.md
      - neurons.md
      - time.md
      - own-network.md
  - People:
      - fitting.md
      - tables.md
      - evidence.md
      - own-rule.md
  - Tasks:
      - tasks.md
      - new-task.md
      - estimation.md
  - Running:
      - configuration.md
      - gpu.md
      - sweeps.md
      - reliability.md
  - Findings:
      - results.md
      - studies.md
      - speed.md
  - Code:
      - python.md
      - reference.md
      - layout.md
