site_name: whytree
strict: true

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # the pages fetch nothing from another host
  features: [content.code.copy, navigation.footer, navigation.sections]

plugins: [search]
extra_css: [wide.css]

markdown_extensions:
  - pymdownx.superfences
  - tables
  - toc: {permalink: true, toc_depth: 3}

nav:
  - index.md
  - tutorial.md
  - Guides:
      - guides/backend.md
      - guides/data.md
      - guides/model.md
      - guides/policy.md
      - guides/reviews.md
      - guides/audit.md
      - guides/monitor.md
      - guides/approve.md
      - guides/bring-or-take.md
      - guides/deploy.md
  - Concepts:
      - concepts/methods.md
      - concepts/scorecards.md
      - concepts/explanations.md
      - concepts/fairness.md
      - concepts/evidence.md
  - Reference:
      - reference/api.md
      - reference/requests.md
      - reference/routes.md
      - reference/codes.md
      - reference/commands.md
      - reference/settings.md
      - reference/data.md
      - reference/training.md
      - reference/editing.md
      - reference/policy.md
      - reference/decisions.md
      - reference/reasons.md
      - reference/reviews.md
      - reference/decision-log.md
      - reference/audits.md
      - reference/validation.md
      - reference/control.md
      - reference/access.md
      - reference/imports.md
      - reference/exports.md
      - reference/inference-protocol.md
      - reference/python.md
      - reference/console.md
      - reference/operations.md
      - reference/benchmarks.md
  - Contributing:
      - contributing/development.md
      - contributing/architecture.md
      - contributing/learner.md
