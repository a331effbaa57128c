version: 1

# Every folder here that holds a workflow.yaml.
workflows: [.]

adapters:
  github:
    use: github
    config:
      auth:
        token: ${secret:GITHUB_TOKEN}
  # GitHub's REST API itself, for steps with a `request`.
  github_rest:
    use: http
    config:
      base_url: https://api.github.com
      auth: { type: bearer, token: "${secret:GITHUB_TOKEN}" }

  # These four stand for your own systems. Change each address, and the paths in the workflows that use it.
  ci:
    use: http
    config:
      base_url: https://ci.example.com
      auth: { type: bearer, token: "${secret:CI_TOKEN}" }
  helpdesk:
    use: http
    config:
      base_url: https://helpdesk.example.com
      auth: { type: bearer, token: "${secret:HELPDESK_TOKEN}" }
  directory:
    use: http
    config:
      base_url: https://directory.example.com
      auth: { type: bearer, token: "${secret:DIRECTORY_TOKEN}" }
  books:
    use: http
    config:
      base_url: https://books.example.com
      auth: { type: bearer, token: "${secret:BOOKS_TOKEN}" }
