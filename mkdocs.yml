site_name: labquota
site_dir: out/site
strict: true
use_directory_urls: false  # The pages then open from disk. Only the search needs `mkdocs serve`.
exclude_docs: "*.py"
hooks: [docs/hooks.py]
extra_css: [style.css]

# This theme ships its own fonts and scripts. Only highlight.js would come from another host.
theme: { name: readthedocs, highlightjs: false, navigation_depth: 3 }

validation:
  nav: { omitted_files: warn }
  links: { anchors: warn, unrecognized_links: warn }

markdown_extensions:
  - toc: { permalink: true }
  - pymdownx.highlight: { noclasses: true }
  - pymdownx.superfences

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            preload_modules: [simulations, scheduler, priors, lab_adapters, labquota_base]
            show_root_heading: true
            show_source: false
            show_bases: false
            show_if_no_docstring: true
            show_signature_annotations: true
            separate_signature: true
            merge_init_into_class: true
            docstring_section_style: list
            filters: ["!^_", "!^test_"]

nav:
  - index.md
  - glossary.md
  - Guides:
      - guides/plan-a-study.md
      - guides/simulate.md
      - guides/use-past-results.md
      - guides/compare-ai-agents.md
      - guides/compare-optimisers.md
      - guides/challenge-a-champion.md
      - guides/live-study.md
      - guides/work-at-the-bench.md
      - guides/connect-an-agent.md
      - guides/use-the-console.md
      - guides/read-a-report.md
      - guides/run-rounds-yourself.md
      - guides/deploy.md
      - guides/back-up.md
      - guides/upgrade.md
      - guides/write-a-policy.md
      - guides/write-an-agent.md
      - guides/write-a-lab-adapter.md
  - Reference:
      - reference/study-file.md
      - reference/campaigns.md
      - reference/tasks.md
      - reference/spaces.md
      - reference/rehearsals.md
      - reference/gates.md
      - reference/scores.md
      - reference/tables.md
      - reference/past-results.md
      - reference/built-in-agents.md
      - reference/outside-agents.md
      - reference/launched-agents.md
      - reference/labs.md
      - reference/lab-capacity.md
      - reference/inbox.md
      - reference/service.md
      - reference/monitoring.md
      - reference/commands.md
      - reference/outputs.md
      - reference/http-api.md
      - reference/python.md
  - Method:
      - method/policies.md
      - method/priors.md
      - method/outcome-model.md
      - method/calibration.md
      - method/benchmark.md
      - method/architecture.md
