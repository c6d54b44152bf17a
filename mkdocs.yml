site_name: bias_bayes
site_dir: build/site
use_directory_urls: false  # so that the pages also open from the disk
theme:
  name: readthedocs
  highlightjs: false  # it would be fetched from the network; Pygments colours the code as the site is built

nav:
  - Tutorial: index.md
  - Concepts: concepts.md
  - How to:
      - Detect your own objects: detect.md
      - Learn without boxes: without-boxes.md
      - Check, compare and change the model: analyse.md
  - The model: model.md
  - Results: results.md
  - Reference:
      - Commands: commands.md
      - Images and labels: inputs.md
      - Output files: formats.md
      - Limits and troubleshooting: troubleshooting.md
      - Python API: api.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight:
      noclasses: true
  - pymdownx.superfences:
      relaxed_headers: true  # a fence that opens as "python run" marks code that tests/test_docs.py runs

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_section_style: list
            filters: ["!^_", "!^model_"]
            heading_level: 3
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
