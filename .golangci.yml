version: "2"

linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, misspell, nolintlint, rowserrcheck, unconvert, usestdlibvars]
  exclusions:
    presets: [std-error-handling, common-false-positives]
    rules:
      # A test may wire together whatever it needs.
      - {path: '_test\.go$|^test/', linters: [depguard]}
  settings:
    depguard:
      # What may link which back end. internal/layers_test.go holds the order of the folders.
      rules:
        core:
          files: ["**/internal/core/**"]
          list-mode: lax
          allow:
            - github.com/stepwell/stepwell/internal/core/
          deny:
            - {pkg: "github.com/stepwell/stepwell/internal/", desc: imports point down}
            - {pkg: "os", desc: the core is pure}
            - {pkg: "net$", desc: the core is pure}
            - {pkg: "net/http", desc: the core is pure}
            - {pkg: "database/sql", desc: the core is pure}
            - {pkg: "log", desc: the core is pure}
            - {pkg: "syscall", desc: the core is pure}
            - {pkg: "github.com/aws", desc: the core is pure}
            - {pkg: "github.com/mark3labs/mcp-go", desc: the core is pure}
            - {pkg: "modernc.org", desc: the core is pure}
        embedded-back-end:
          files: ["$all", "!**/internal/storage/store/sqlite/**", "!**/internal/storage/blob/disk/**", "!**/internal/storage/queue/local/**", "!**/internal/app/embedded/**", "!**/internal/cli/**"]
          list-mode: lax
          deny:
            - {pkg: "github.com/stepwell/stepwell/internal/storage/store/sqlite", desc: SQLite stays out of the functions}
            - {pkg: "github.com/stepwell/stepwell/internal/app/embedded", desc: SQLite stays out of the functions}
            - {pkg: "modernc.org/sqlite", desc: SQLite stays out of the functions}
        cloud-back-end:
          files: ["$all", "!**/internal/storage/store/dynamo/**", "!**/internal/storage/blob/s3/**", "!**/internal/storage/queue/sqs/**", "!**/internal/app/cloud/**", "!**/internal/cli/**", "!**/functions/**"]
          list-mode: lax
          deny:
            - {pkg: "github.com/stepwell/stepwell/internal/storage/store/dynamo", desc: only wiring picks a back end}
            - {pkg: "github.com/stepwell/stepwell/internal/storage/blob/s3", desc: only wiring picks a back end}
            - {pkg: "github.com/stepwell/stepwell/internal/storage/queue/sqs", desc: only wiring picks a back end}
            - {pkg: "github.com/stepwell/stepwell/internal/app/cloud", desc: only wiring picks a back end}
        functions:
          files: ["**/functions/**"]
          list-mode: lax
          deny:
            - {pkg: "github.com/stepwell/stepwell/internal/cli$", desc: the CLI links SQLite}
        test-support:
          files: ["$all", "!**/internal/testkit/**"]
          list-mode: lax
          deny:
            - {pkg: "github.com/stepwell/stepwell/internal/testkit", desc: for tests only}

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
