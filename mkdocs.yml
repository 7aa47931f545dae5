site_name: Agent Adapter
site_description: The layer that every agent's tool calls pass through.
exclude_docs: examples/

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections, navigation.footer]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate

validation:
  omitted_files: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - pymdownx.snippets:
      check_paths: true
  - toc:
      permalink: true

hooks: [scripts/api_reference.py, scripts/llms_txt.py]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.cache/merged]
          options:
            filters: ["!^_"]
            show_root_heading: true
            show_source: false
            show_bases: false

nav:
  - Start: index.md
  - guarantees.md
  - cookbook.md
  - troubleshooting.md
  - Tools:
      - tools.md
      - schemas.md
      - executor.md
      - hooks.md
      - caching.md
      - sync.md
  - Approvals:
      - approvals.md
      - approvers.md
      - inbox.md
      - notices.md
      - continuing.md
      - questions.md
  - Models:
      - tool-loop.md
      - models.md
      - reasoning.md
      - openai.md
      - anthropic.md
      - gemini.md
      - litellm.md
      - clouds.md
      - model-wrappers.md
      - compression.md
      - formats.md
  - Agents:
      - agents.md
      - workflows.md
      - threads.md
      - skills.md
      - sandbox.md
      - codeact.md
      - coding.md
      - abilities.md
  - Flows:
      - flows.md
      - durable-runs.md
      - stores.md
      - engines.md
  - Frameworks:
      - frameworks.md
      - govern.md
      - support-matrix.md
      - frameworks/adk.md
      - frameworks/ag2.md
      - frameworks/agent-framework.md
      - frameworks/agno.md
      - frameworks/autogen.md
      - frameworks/camel.md
      - frameworks/claude-agent.md
      - frameworks/crewai.md
      - frameworks/dspy.md
      - frameworks/haystack.md
      - frameworks/langchain.md
      - frameworks/langgraph.md
      - frameworks/llamaindex.md
      - frameworks/openai-agents.md
      - frameworks/pydantic-ai.md
      - frameworks/semantic-kernel.md
      - frameworks/smolagents.md
      - frameworks/strands.md
  - Knowledge:
      - memory.md
      - retrieval.md
      - tool-search.md
  - Over the wire:
      - gateway.md
      - deploying.md
      - coding-agents.md
      - server.md
      - sign-in.md
      - typescript.md
      - mcp.md
      - a2a.md
      - openapi.md
      - ag-ui.md
      - queues.md
  - Governance:
      - policy.md
      - policy-testing.md
      - policy-engines.md
      - guards.md
      - untrusted-content.md
      - audit.md
      - operating.md
  - Cost and tracing:
      - cost.md
      - budgets.md
      - tracing.md
  - Seeing and testing:
      - cli.md
      - viewer.md
      - testing.md
      - evals.md
      - optimiser.md
  - Reference:
      - security.md
      - architecture.md
      - plugins.md
      - errors.md
      - performance.md
