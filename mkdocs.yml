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
  - Start:
      - index.md
      - glossary.md
      - guarantees.md
      - cookbook.md
      - troubleshooting.md
  - Govern an existing agent:
      - tutorials/govern.md
      - govern.md
      - Policies:
          - policy.md
          - policy-testing.md
          - policy-engines.md
          - guards.md
          - untrusted-content.md
          - budgets.md
      - Approvals:
          - approvals.md
          - approvers.md
          - inbox.md
          - notices.md
      - Frameworks:
          - frameworks.md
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
  - Guard a coding agent:
      - tutorials/coding-agent.md
      - coding-agents.md
  - Run a gateway for a team:
      - tutorials/gateway.md
      - gateway.md
      - sign-in.md
      - deploying.md
      - audit.md
      - operating.md
  - Build an agent that survives crashes:
      - tutorials/crashes.md
      - tools.md
      - executor.md
      - tool-loop.md
      - agents.md
      - threads.md
      - workflows.md
      - flows.md
      - durable-runs.md
      - continuing.md
      - questions.md
      - stores.md
      - engines.md
  - Reference:
      - Calls:
          - schemas.md
          - hooks.md
          - caching.md
          - sync.md
      - Models:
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
      - What agents can use:
          - skills.md
          - sandbox.md
          - codeact.md
          - coding.md
          - memory.md
          - retrieval.md
          - tool-search.md
          - abilities.md
      - Serving and importing tools:
          - server.md
          - typescript.md
          - mcp.md
          - a2a.md
          - openapi.md
          - ag-ui.md
          - queues.md
      - Seeing and testing:
          - cli.md
          - viewer.md
          - cost.md
          - tracing.md
          - testing.md
          - evals.md
          - optimiser.md
      - The project:
          - errors.md
          - security.md
          - architecture.md
          - plugins.md
          - performance.md
