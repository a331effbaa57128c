AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: Stepwell, a workflow server that AI agents drive over MCP.

Metadata:
  cfn-lint:
    config:
      # It puts ExistingBucket's empty default into ARNs in the branch where that is not empty.
      ignore_checks: [W1031]

Parameters:
  TokenSha256:
    Type: String
    NoEcho: true
    Description: SHA-256 of the owner's bearer token, in hex. The stack never holds the token.
    AllowedPattern: "^[0-9a-fA-F]{64}$"
    ConstraintDescription: must be the token's SHA-256 digest (64 hex digits), not the token
  AllowedOrigins:
    Type: String
    Default: ""
    Description: Other browser origins that may call the API, separated by commas.
    AllowedPattern: '^(https?://([A-Za-z0-9._-]+|\[::1\])(:[0-9]+)?/?([ ,]+https?://([A-Za-z0-9._-]+|\[::1\])(:[0-9]+)?/?)*)?$'
    ConstraintDescription: must be exact origins such as https://app.example.com, separated by commas. sam deploy cuts a value at its first space
  OidcIssuer:
    Type: String
    Default: ""
    Description: An OAuth issuer whose access tokens are accepted, exactly as their iss claim has it. Empty accepts none.
    AllowedPattern: '^(https://([A-Za-z0-9._-]+|\[::1\])(:[0-9]+)?(/([A-Za-z0-9._~!$&()*+,;=:@/-]|%[0-9A-Fa-f]{2})*)?)?$'
    ConstraintDescription: must be empty or an https URL with no password, query or fragment
  OidcAudience:
    Type: String
    Default: ""
    Description: The aud claim that means this hub, usually its address. OidcIssuer needs it.
    AllowedPattern: '^([^\s,]+([ ,]+[^\s,]+)*)?$'
    ConstraintDescription: must be values separated by commas. sam deploy cuts a value at its first space
  OidcGrants:
    Type: String
    Default: mcp:scope=stepwell
    Description: Which claims give which scopes, as SCOPE:CLAIM=VALUE, separated by commas.
    AllowedPattern: '^((admin|api|approvals|mcp|read|runner): *[^\s=,][^=,]*= *[^\s,][^,]*(, *(admin|api|approvals|mcp|read|runner): *[^\s=,][^=,]*= *[^\s,][^,]*)*)?$'
    ConstraintDescription: must be SCOPE:CLAIM=VALUE rules, separated by commas. sam deploy cuts a value at its first space
  OidcNameClaim:
    Type: String
    Default: sub
    Description: The claim that names a person in approvers and records.
  OidcRequestScopes:
    Type: String
    Default: ""
    Description: The scopes that clients are told to ask the issuer for. Empty takes them from OidcGrants.
    AllowedPattern: '^([^\s,]+([ ,]+[^\s,]+)*)?$'
    ConstraintDescription: must be values separated by commas. sam deploy cuts a value at its first space
  RequestsPerSecond:
    Type: Number
    Default: 100
    MinValue: 1
    Description: Steady request rate above which the API answers 429.
  RequestBurst:
    Type: Number
    Default: 200
    MinValue: 1
    Description: Requests that the API takes in a burst.
  WorkerConcurrency:
    Type: Number
    Default: 5
    MinValue: 2
    MaxValue: 1000
    Description: Most workers at once, each for up to ten runs. A new account may have 10 executions in all, and the API needs some.
  LogRetentionDays:
    Type: Number
    Default: 30
    AllowedValues: [1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 2192, 2557, 2922, 3288, 3653]
    Description: Days to keep function and access logs.
  HandlerFunctionArns:
    Type: CommaDelimitedList
    Default: ""
    Description: ARNs of the Lambda functions that steps may call as handlers, separated by commas.
  AlarmTopicArn:
    Type: String
    Default: ""
    Description: An SNS topic that the alarms notify.
  Model:
    Type: String
    Default: ""
    Description: The model that answers agent steps of unattended runs, as bedrock:ID, anthropic:ID or openai:ID. Empty calls no model.
    AllowedPattern: "^((bedrock|anthropic|openai):\\S+)?$"
    ConstraintDescription: must be empty, bedrock:ID, anthropic:ID or openai:ID
  ModelUrl:
    Type: String
    Default: ""
    Description: The model's address, where it is not the provider's own.
    AllowedPattern: '^(https?://([A-Za-z0-9._-]+|\[::1\])(:[0-9]+)?(/([A-Za-z0-9._~!$&()*+,;=:@/-]|%[0-9A-Fa-f]{2})*)?)?$'
    ConstraintDescription: must be empty or an http or https URL with no password, query or fragment
  ModelPrice:
    Type: String
    Default: ""
    Description: Dollars for a million prompt tokens and for a million completion tokens, such as 3,15.
    AllowedPattern: "^([0-9]{1,4}([.][0-9]+)?,[0-9]{1,4}([.][0-9]+)?)?$"
  ModelMaxTokens:
    Type: String
    Default: "8192"
    Description: Most tokens in one answer.
    AllowedPattern: '^[1-9][0-9]{0,8}$'
    ConstraintDescription: must be a whole number, 1 or more
  OtlpEndpoint:
    Type: String
    Default: ""
    Description: An OpenTelemetry collector that takes OTLP over HTTP, without /v1/traces. Empty exports no traces.
    AllowedPattern: '^(https?://([A-Za-z0-9._-]+|\[::1\])(:[0-9]+)?(/([A-Za-z0-9._~!$&()*+,;=:@/-]|%[0-9A-Fa-f]{2})*)?)?$'
    ConstraintDescription: must be empty or an http or https URL with no password, query or fragment
  OtlpHeaders:
    Type: String
    Default: ""
    NoEcho: true
    Description: Headers for the collector, as name=value, separated by commas.
    AllowedPattern: '^([A-Za-z0-9._-]+=([!-$&-+.-~-]|%[2-6][0-9A-Fa-f]|%7[0-9A-Ea-e])*(,[A-Za-z0-9._-]+=([!-$&-+.-~-]|%[2-6][0-9A-Fa-f]|%7[0-9A-Ea-e])*)*)?$'
    ConstraintDescription: must be name=value pairs, separated by commas, with percent-encoded values. sam deploy cuts a value at its first space
  OtlpResourceAttributes:
    Type: String
    Default: ""
    Description: Attributes of every trace, such as service.name=hub, separated by commas.
    AllowedPattern: '^([A-Za-z0-9._-]+=([!-$&-+.-~-]|%[2-6][0-9A-Fa-f]|%7[0-9A-Ea-e])*(,[A-Za-z0-9._-]+=([!-$&-+.-~-]|%[2-6][0-9A-Fa-f]|%7[0-9A-Ea-e])*)*)?$'
    ConstraintDescription: must be name=value pairs, separated by commas, with percent-encoded values. sam deploy cuts a value at its first space
  UpdateUrl:
    Type: String
    Default: ""
    Description: The address of a release manifest. Empty looks for no release.
    AllowedPattern: '^(https://([A-Za-z0-9._-]+|\[::1\])(:[0-9]+)?(/([A-Za-z0-9._~!$&()*+,;=:@/-]|%[0-9A-Fa-f]{2})*)?([?][!$-~]*)?)?$'
    ConstraintDescription: must be empty or an https URL with no password
  AllowUpdates:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: Lets an admin token install the release at UpdateUrl. Its publisher is then as trusted as an administrator of this account.
  ExistingTable:
    Type: String
    Default: ""
    Description: A Stepwell table that was kept or restored. Empty makes a new table and bucket.
    AllowedPattern: "^([A-Za-z0-9_.-]{3,255})?$"
    ConstraintDescription: must be a table's name, not its ARN
  ExistingBucket:
    Type: String
    Default: ""
    Description: The bucket that goes with ExistingTable.
    AllowedPattern: "^([a-z0-9][a-z0-9.-]{1,61}[a-z0-9])?$"
    ConstraintDescription: must be a bucket's name, not its ARN
  ExistingKey:
    Type: String
    Default: ""
    Description: The SSM parameter that holds ExistingTable's key, which is its first stack's KeyParameter output.
    AllowedPattern: "^(/[A-Za-z0-9_.-]+)*$"
    ConstraintDescription: must be a parameter's name, such as /stepwell/TABLE/key

Rules:
  # A table's large values are in its bucket, and its secrets open only with its key.
  StorageStaysTogether:
    Assertions:
      - Assert: !Or
          - !And [!Equals [!Ref ExistingTable, ""], !Equals [!Ref ExistingBucket, ""], !Equals [!Ref ExistingKey, ""]]
          - !And [!Not [!Equals [!Ref ExistingTable, ""]], !Not [!Equals [!Ref ExistingBucket, ""]], !Not [!Equals [!Ref ExistingKey, ""]]]
        AssertDescription: Set all of ExistingTable, ExistingBucket and ExistingKey, or none.
  # The API's function cannot refer to the API, which depends on it, so it has no default audience.
  IssuerHasAudience:
    RuleCondition: !Not [!Equals [!Ref OidcIssuer, ""]]
    Assertions:
      - Assert: !Not [!Equals [!Ref OidcAudience, ""]]
        AssertDescription: OidcIssuer needs OidcAudience.

Conditions:
  MakesStorage: !Equals [!Ref ExistingTable, ""]
  UpdatesItself: !And [!Equals [!Ref AllowUpdates, "true"], !Not [!Equals [!Ref UpdateUrl, ""]]]
  UsesBedrock: !Equals [!Select [0, !Split [":", !Ref Model]], bedrock]
  HasHandlerFunctions: !Not [!Equals [!Join ["", !Ref HandlerFunctionArns], ""]]
  HasAlarmTopic: !Not [!Equals [!Ref AlarmTopicArn, ""]]

Globals:
  Function:
    Runtime: provided.al2023
    Handler: bootstrap
    Architectures: [arm64]
    Environment:
      Variables:
        STEPWELL_TABLE: !If [MakesStorage, !Ref Table, !Ref ExistingTable]
        STEPWELL_BUCKET: !If [MakesStorage, !Ref Bucket, !Ref ExistingBucket]
        STEPWELL_KEY_PARAMETER: !Ref ExistingKey
        STEPWELL_QUEUE_URL: !Ref Queue
        STEPWELL_STACK: !Ref AWS::StackName
        STEPWELL_TOKEN_SHA256: !Ref TokenSha256
        STEPWELL_MODEL: !Ref Model
        STEPWELL_MODEL_URL: !Ref ModelUrl
        STEPWELL_MODEL_PRICE: !Ref ModelPrice
        STEPWELL_MODEL_MAX_TOKENS: !Ref ModelMaxTokens
        OTEL_EXPORTER_OTLP_ENDPOINT: !Ref OtlpEndpoint
        STEPWELL_UPDATE_URL: !Ref UpdateUrl
        STEPWELL_UPDATE_STACK: !If [UpdatesItself, !Ref AWS::StackId, ""]
        # Empty means AWS. These are here because `sam local` overrides only what the template declares.
        AWS_ENDPOINT_URL: ""
        STEPWELL_BUCKET_LINK_URL: ""

Resources:
  # Storage. The table, the bucket and its policy outlive the stack, unless its first creation fails.

  Table:
    Type: AWS::DynamoDB::Table
    Condition: MakesStorage
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
        - {AttributeName: p1, AttributeType: S}
        - {AttributeName: s1, AttributeType: S}
        - {AttributeName: p2, AttributeType: S}
        - {AttributeName: s2, AttributeType: S}
        - {AttributeName: p3, AttributeType: S}
        - {AttributeName: s3, AttributeType: S}
        - {AttributeName: p4, AttributeType: S}
        - {AttributeName: s4, AttributeType: S}
      KeySchema: [{AttributeName: pk, KeyType: HASH}, {AttributeName: sk, KeyType: RANGE}]
      GlobalSecondaryIndexes:
        - IndexName: index1
          KeySchema: [{AttributeName: p1, KeyType: HASH}, {AttributeName: s1, KeyType: RANGE}]
          Projection: {ProjectionType: ALL}
        - IndexName: index2
          KeySchema: [{AttributeName: p2, KeyType: HASH}, {AttributeName: s2, KeyType: RANGE}]
          Projection: {ProjectionType: ALL}
        - IndexName: index3
          KeySchema: [{AttributeName: p3, KeyType: HASH}, {AttributeName: s3, KeyType: RANGE}]
          Projection: {ProjectionType: ALL}
        - IndexName: index4
          KeySchema: [{AttributeName: p4, KeyType: HASH}, {AttributeName: s4, KeyType: RANGE}]
          Projection: {ProjectionType: ALL}
      TimeToLiveSpecification: {AttributeName: x, Enabled: true}
      PointInTimeRecoverySpecification: {PointInTimeRecoveryEnabled: true}

  Bucket:
    Type: AWS::S3::Bucket
    Condition: MakesStorage
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BucketEncryption:
        ServerSideEncryptionConfiguration:
          - ServerSideEncryptionByDefault: {SSEAlgorithm: AES256}
      LifecycleConfiguration:
        Rules: [{Status: Enabled, AbortIncompleteMultipartUpload: {DaysAfterInitiation: 7}}]
      OwnershipControls:
        Rules: [{ObjectOwnership: BucketOwnerEnforced}]
      PublicAccessBlockConfiguration:
        BlockPublicAcls: true
        BlockPublicPolicy: true
        IgnorePublicAcls: true
        RestrictPublicBuckets: true

  BucketPolicy:
    Type: AWS::S3::BucketPolicy
    Condition: MakesStorage
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      Bucket: !Ref Bucket
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: OnlyTLS
            Effect: Deny
            Principal: "*"
            Action: s3:*
            Resource: [!GetAtt Bucket.Arn, !Sub "${Bucket.Arn}/*"]
            Condition: {Bool: {aws:SecureTransport: "false"}}

  Queue:
    Type: AWS::SQS::Queue
    Properties:
      SqsManagedSseEnabled: true
      # Just over the worker's timeout. The sweep sends another wake-up for whatever stays
      # due, so no run waits for a message to become visible again.
      VisibilityTimeout: 960
      RedrivePolicy: {deadLetterTargetArn: !GetAtt DeadLetters.Arn, maxReceiveCount: 5}

  DeadLetters:
    Type: AWS::SQS::Queue
    Properties:
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 1209600

  # The API. IAM has no action for a transaction: it authorizes each part as a put, a delete
  # or a condition check.

  HttpApi:
    Type: AWS::Serverless::HttpApi
    Properties:
      DefaultRouteSettings:
        ThrottlingRateLimit: !Ref RequestsPerSecond
        ThrottlingBurstLimit: !Ref RequestBurst
      AccessLogSettings:
        DestinationArn: !GetAtt AccessLogs.Arn
        # No header, query string or path: they can hold tokens and signatures, as a callback's address does.
        Format: >-
          {"time":"$context.requestTime","requestId":"$context.requestId","ip":"$context.identity.sourceIp",
          "method":"$context.httpMethod","status":"$context.status",
          "bytes":"$context.responseLength","ms":"$context.responseLatency",
          "error":"$context.integrationErrorMessage"}

  AccessLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: !Ref LogRetentionDays

  ApiFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile, ContextPath: infra, ProjectRootDirectory: .}
    Properties:
      Description: Answers MCP requests.
      CodeUri: functions/api
      Role: !GetAtt ApiRole.Arn
      MemorySize: 512
      Timeout: 29
      LoggingConfig: {LogGroup: !Ref ApiLogs}
      Environment:
        Variables:
          # At the default of 100, the first collection falls inside the cold start.
          GOGC: "200"
          STEPWELL_ALLOWED_ORIGINS: !Ref AllowedOrigins
          STEPWELL_OIDC_ISSUER: !Ref OidcIssuer
          STEPWELL_OIDC_AUDIENCE: !Ref OidcAudience
          STEPWELL_OIDC_GRANTS: !Ref OidcGrants
          STEPWELL_OIDC_NAME_CLAIM: !Ref OidcNameClaim
          STEPWELL_OIDC_REQUEST_SCOPES: !Ref OidcRequestScopes
      Events:
        Default:
          Type: HttpApi
          Properties:
            ApiId: !Ref HttpApi
            PayloadFormatVersion: "2.0"

  ApiRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}
      Policies:
        - PolicyName: api
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: Items
                Effect: Allow
                Action:
                  - dynamodb:GetItem
                  - dynamodb:BatchGetItem
                  - dynamodb:PutItem
                  - dynamodb:DeleteItem
                  - dynamodb:ConditionCheckItem
                Resource:
                  - !Sub ["arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${Name}", {Name: !If [MakesStorage, !Ref Table, !Ref ExistingTable]}]
              - Sid: Ranges
                Effect: Allow
                Action: [dynamodb:Query]
                Resource:
                  - !Sub ["arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${Name}", {Name: !If [MakesStorage, !Ref Table, !Ref ExistingTable]}]
                  - !Sub ["arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${Name}/index/*", {Name: !If [MakesStorage, !Ref Table, !Ref ExistingTable]}]
              - Sid: LargeValues
                Effect: Allow
                Action: [s3:GetObject, s3:PutObject, s3:DeleteObject]
                Resource:
                  - !Sub ["arn:${AWS::Partition}:s3:::${Name}/runs/*", {Name: !If [MakesStorage, !Ref Bucket, !Ref ExistingBucket]}]
                  - !Sub ["arn:${AWS::Partition}:s3:::${Name}/items/*", {Name: !If [MakesStorage, !Ref Bucket, !Ref ExistingBucket]}]
              # A presigned link acts with this role's rights.
              - Sid: Artifacts
                Effect: Allow
                Action: [s3:GetObject, s3:PutObject]
                Resource:
                  - !Sub ["arn:${AWS::Partition}:s3:::${Name}/artifacts/*", {Name: !If [MakesStorage, !Ref Bucket, !Ref ExistingBucket]}]
              - Sid: PurgeRuns
                Effect: Allow
                Action: [s3:DeleteObject]
                Resource:
                  - !Sub ["arn:${AWS::Partition}:s3:::${Name}/artifacts/*", {Name: !If [MakesStorage, !Ref Bucket, !Ref ExistingBucket]}]
              - Sid: MissingKeyIsNotFound
                Effect: Allow
                Action: [s3:ListBucket]
                Resource:
                  - !Sub ["arn:${AWS::Partition}:s3:::${Name}", {Name: !If [MakesStorage, !Ref Bucket, !Ref ExistingBucket]}]
              - Sid: SendWakeUps
                Effect: Allow
                Action: [sqs:SendMessage]
                Resource: [!GetAtt Queue.Arn]
              - Sid: ReadKey
                Effect: Allow
                Action: [ssm:GetParameter]
                Resource:
                  - !Sub ["arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter${Name}", {Name: !If [MakesStorage, !Sub "/stepwell/${Table}/key", !Ref ExistingKey]}]
              # The key is made on first use, outside the stack, which it therefore outlives.
              - Sid: MakeKey
                Effect: Allow
                Action: [ssm:PutParameter]
                Resource:
                  - !Sub ["arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter${Name}", {Name: !If [MakesStorage, !Sub "/stepwell/${Table}/key", !Ref ExistingKey]}]
              - Sid: NeverReplaceKey
                Effect: Deny
                Action: [ssm:PutParameter]
                Resource:
                  - !Sub ["arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter${Name}", {Name: !If [MakesStorage, !Sub "/stepwell/${Table}/key", !Ref ExistingKey]}]
                Condition: {StringEquals: {ssm:Overwrite: "true"}}
              - Sid: Logs
                Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: [!GetAtt ApiLogs.Arn]

  ApiLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: !Ref LogRetentionDays

  # The worker.

  WorkerFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile, ContextPath: infra, ProjectRootDirectory: .}
    Properties:
      Description: Runs the steps that call anything.
      CodeUri: functions/worker
      Role: !GetAtt WorkerRole.Arn
      MemorySize: 512
      Timeout: 900
      LoggingConfig: {LogGroup: !Ref WorkerLogs}
      # A long run is a chain of worker, queue, worker, which Lambda would cut at about 16 hops.
      RecursiveLoop: Allow
      Environment:
        Variables:
          # For links in notices. Only the API's own function cannot refer to the API, which depends on it.
          STEPWELL_OWN_URL: !Sub "https://${HttpApi}.execute-api.${AWS::Region}.${AWS::URLSuffix}"
      Events:
        WakeUps:
          Type: SQS
          Properties:
            Queue: !GetAtt Queue.Arn
            # The most that Lambda hands over without waiting for a batch to fill.
            BatchSize: 10
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: {MaximumConcurrency: !Ref WorkerConcurrency}

  WorkerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}
      Policies:
        - PolicyName: worker
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: Items
                Effect: Allow
                Action:
                  - dynamodb:GetItem
                  - dynamodb:BatchGetItem
                  - dynamodb:PutItem
                  - dynamodb:DeleteItem
                  - dynamodb:ConditionCheckItem
                Resource:
                  - !Sub ["arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${Name}", {Name: !If [MakesStorage, !Ref Table, !Ref ExistingTable]}]
              - Sid: Ranges
                Effect: Allow
                Action: [dynamodb:Query]
                Resource:
                  - !Sub ["arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${Name}", {Name: !If [MakesStorage, !Ref Table, !Ref ExistingTable]}]
                  - !Sub ["arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${Name}/index/*", {Name: !If [MakesStorage, !Ref Table, !Ref ExistingTable]}]
              - Sid: LargeValues
                Effect: Allow
                Action: [s3:GetObject, s3:PutObject, s3:DeleteObject]
                Resource:
                  - !Sub ["arn:${AWS::Partition}:s3:::${Name}/runs/*", {Name: !If [MakesStorage, !Ref Bucket, !Ref ExistingBucket]}]
                  - !Sub ["arn:${AWS::Partition}:s3:::${Name}/items/*", {Name: !If [MakesStorage, !Ref Bucket, !Ref ExistingBucket]}]
              - Sid: Artifacts
                Effect: Allow
                Action: [s3:GetObject, s3:PutObject]
                Resource:
                  - !Sub ["arn:${AWS::Partition}:s3:::${Name}/artifacts/*", {Name: !If [MakesStorage, !Ref Bucket, !Ref ExistingBucket]}]
              - Sid: Publish
                Effect: Allow
                Action: [s3:PutObject]
                Resource:
                  - !Sub ["arn:${AWS::Partition}:s3:::${Name}/published/*", {Name: !If [MakesStorage, !Ref Bucket, !Ref ExistingBucket]}]
              - Sid: MissingKeyIsNotFound
                Effect: Allow
                Action: [s3:ListBucket]
                Resource:
                  - !Sub ["arn:${AWS::Partition}:s3:::${Name}", {Name: !If [MakesStorage, !Ref Bucket, !Ref ExistingBucket]}]
              - Sid: SendWakeUps
                Effect: Allow
                Action: [sqs:SendMessage]
                Resource: [!GetAtt Queue.Arn]
              - Sid: ReadFiles
                Effect: Allow
                Action: [s3:GetObject]
                Resource:
                  - !Sub ["arn:${AWS::Partition}:s3:::${Name}/files/*", {Name: !If [MakesStorage, !Ref Bucket, !Ref ExistingBucket]}]
              - Sid: TakeWakeUps
                Effect: Allow
                Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes]
                Resource: [!GetAtt Queue.Arn]
              - Sid: ReadKey
                Effect: Allow
                Action: [ssm:GetParameter]
                Resource:
                  - !Sub ["arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter${Name}", {Name: !If [MakesStorage, !Sub "/stepwell/${Table}/key", !Ref ExistingKey]}]
              - Sid: Logs
                Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: [!GetAtt WorkerLogs.Arn]

  WorkerHandlersPolicy:
    Type: AWS::IAM::RolePolicy
    Condition: HasHandlerFunctions
    Properties:
      RoleName: !Ref WorkerRole
      PolicyName: handlers
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: CallHandlers
            Effect: Allow
            Action: [lambda:InvokeFunction]
            Resource: !Ref HandlerFunctionArns

  # Converse is authorized as InvokeModel. An inference profile needs it on the model in every region that it routes to.
  WorkerBedrockPolicy:
    Type: AWS::IAM::RolePolicy
    Condition: UsesBedrock
    Properties:
      RoleName: !Ref WorkerRole
      PolicyName: bedrock
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: AskModel
            Effect: Allow
            Action: [bedrock:InvokeModel]
            Resource:
              - !Sub "arn:${AWS::Partition}:bedrock:*::foundation-model/*"
              - !Sub "arn:${AWS::Partition}:bedrock:${AWS::Region}:${AWS::AccountId}:inference-profile/*"
              - !Sub "arn:${AWS::Partition}:bedrock:${AWS::Region}:${AWS::AccountId}:application-inference-profile/*"

  WorkerLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: !Ref LogRetentionDays

  # The scheduler.

  SchedulerFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile, ContextPath: infra, ProjectRootDirectory: .}
    Properties:
      Description: Sweeps what is due, and sees to timers and notices that no worker has got to.
      CodeUri: functions/scheduler
      Role: !GetAtt SchedulerRole.Arn
      MemorySize: 256
      # A notice is begun only if its 60 s and its report fit.
      Timeout: 120
      LoggingConfig: {LogGroup: !Ref SchedulerLogs}
      # The next minute's sweep is the retry.
      EventInvokeConfig: {MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 60}
      Environment:
        Variables:
          STEPWELL_OWN_URL: !Sub "https://${HttpApi}.execute-api.${AWS::Region}.${AWS::URLSuffix}"
          # Only this function talks to the collector.
          OTEL_EXPORTER_OTLP_HEADERS: !Ref OtlpHeaders
          OTEL_RESOURCE_ATTRIBUTES: !Ref OtlpResourceAttributes
          STEPWELL_UPDATE_ROLE: !If [UpdatesItself, !GetAtt UpdateRole.Arn, ""]
          STEPWELL_UPDATE_BUCKET_URL: !Sub ["https://${Name}.s3.${AWS::Region}.${AWS::URLSuffix}", {Name: !If [MakesStorage, !Ref Bucket, !Ref ExistingBucket]}]
      Events:
        EachMinute:
          Type: ScheduleV2
          Properties:
            # SAM's default name is the same in every stack.
            Name: !Sub "${AWS::StackName}-sweep"
            ScheduleExpression: rate(1 minute)
            RetryPolicy: {MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 60}

  SchedulerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}
      Policies:
        - PolicyName: scheduler
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: Items
                Effect: Allow
                Action:
                  - dynamodb:GetItem
                  - dynamodb:BatchGetItem
                  - dynamodb:PutItem
                  - dynamodb:DeleteItem
                  - dynamodb:ConditionCheckItem
                Resource:
                  - !Sub ["arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${Name}", {Name: !If [MakesStorage, !Ref Table, !Ref ExistingTable]}]
              - Sid: Ranges
                Effect: Allow
                Action: [dynamodb:Query]
                Resource:
                  - !Sub ["arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${Name}", {Name: !If [MakesStorage, !Ref Table, !Ref ExistingTable]}]
                  - !Sub ["arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${Name}/index/*", {Name: !If [MakesStorage, !Ref Table, !Ref ExistingTable]}]
              - Sid: LargeValues
                Effect: Allow
                Action: [s3:GetObject, s3:PutObject, s3:DeleteObject]
                Resource:
                  - !Sub ["arn:${AWS::Partition}:s3:::${Name}/runs/*", {Name: !If [MakesStorage, !Ref Bucket, !Ref ExistingBucket]}]
                  - !Sub ["arn:${AWS::Partition}:s3:::${Name}/items/*", {Name: !If [MakesStorage, !Ref Bucket, !Ref ExistingBucket]}]
              # To see whether an upload has arrived.
              - Sid: Artifacts
                Effect: Allow
                Action: [s3:GetObject]
                Resource:
                  - !Sub ["arn:${AWS::Partition}:s3:::${Name}/artifacts/*", {Name: !If [MakesStorage, !Ref Bucket, !Ref ExistingBucket]}]
              - Sid: MissingKeyIsNotFound
                Effect: Allow
                Action: [s3:ListBucket]
                Resource:
                  - !Sub ["arn:${AWS::Partition}:s3:::${Name}", {Name: !If [MakesStorage, !Ref Bucket, !Ref ExistingBucket]}]
              - Sid: SendWakeUps
                Effect: Allow
                Action: [sqs:SendMessage, sqs:GetQueueAttributes]
                Resource: [!GetAtt Queue.Arn]
              - Sid: ReadKey
                Effect: Allow
                Action: [ssm:GetParameter]
                Resource:
                  - !Sub ["arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter${Name}", {Name: !If [MakesStorage, !Sub "/stepwell/${Table}/key", !Ref ExistingKey]}]
              - Sid: Logs
                Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: [!GetAtt SchedulerLogs.Arn]

  SchedulerLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: !Ref LogRetentionDays

  # Updates. The scheduler may only ask CloudFormation to apply a template from updates/, which
  # no other function can write, to this stack, as UpdateRole.

  SchedulerUpdatesPolicy:
    Type: AWS::IAM::RolePolicy
    Condition: UpdatesItself
    Properties:
      RoleName: !Ref SchedulerRole
      PolicyName: updates
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: KeepTemplate
            Effect: Allow
            Action: [s3:GetObject, s3:PutObject]
            Resource:
              - !Sub ["arn:${AWS::Partition}:s3:::${Name}/updates/*", {Name: !If [MakesStorage, !Ref Bucket, !Ref ExistingBucket]}]
          - Sid: WatchStack
            Effect: Allow
            Action: [cloudformation:DescribeStacks]
            Resource: [!Ref AWS::StackId]
          - Sid: UpdateStack
            Effect: Allow
            Action: [cloudformation:UpdateStack]
            Resource: [!Ref AWS::StackId]
            Condition:
              StringEquals: {cloudformation:RoleArn: !GetAtt UpdateRole.Arn}
              StringLike:
                cloudformation:TemplateUrl: !Sub ["https://${Name}.s3.${AWS::Region}.${AWS::URLSuffix}/updates/*", {Name: !If [MakesStorage, !Ref Bucket, !Ref ExistingBucket]}]
          - Sid: Transform
            Effect: Allow
            Action: [cloudformation:CreateChangeSet]
            Resource: [!Sub "arn:${AWS::Partition}:cloudformation:${AWS::Region}:aws:transform/Serverless-2016-10-31"]
          - Sid: PassUpdateRole
            Effect: Allow
            Action: [iam:PassRole]
            Resource: [!GetAtt UpdateRole.Arn]
            Condition:
              StringEquals: {iam:PassedToService: cloudformation.amazonaws.com}

  # Once used, a service role does all of a stack's later operations. Deleting it with the
  # stack, or when updates are turned off, would strand the operation that deletes it.
  UpdateRole:
    Type: AWS::IAM::Role
    Condition: UpdatesItself
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: sts:AssumeRole, Principal: {Service: cloudformation.amazonaws.com}}
      Policies:
        - PolicyName: update
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: Transform
                Effect: Allow
                Action: [cloudformation:CreateChangeSet]
                Resource: [!Sub "arn:${AWS::Partition}:cloudformation:${AWS::Region}:aws:transform/Serverless-2016-10-31"]
              - Sid: ReadTemplate
                Effect: Allow
                Action: [s3:GetObject]
                Resource:
                  - !Sub ["arn:${AWS::Partition}:s3:::${Name}/updates/*", {Name: !If [MakesStorage, !Ref Bucket, !Ref ExistingBucket]}]
              # The functions' code is in the publisher's bucket, or in that of a later `sam deploy`.
              - Sid: ReadCode
                Effect: Allow
                Action: [s3:GetObject, s3:GetObjectVersion]
                NotResource:
                  - !Sub ["arn:${AWS::Partition}:s3:::${Name}/*", {Name: !If [MakesStorage, !Ref Bucket, !Ref ExistingBucket]}]
              - Sid: Bucket
                Effect: Allow
                Action:
                  - s3:DeleteBucketPolicy
                  - s3:GetBucket*
                  - s3:Get*Configuration
                  - s3:ListBucket
                  - s3:ListTagsForResource
                  - s3:PutBucket*
                  - s3:Put*Configuration
                  - s3:TagResource
                  - s3:UntagResource
                Resource:
                  - !Sub ["arn:${AWS::Partition}:s3:::${Name}", {Name: !If [MakesStorage, !Ref Bucket, !Ref ExistingBucket]}]
              - Sid: Table
                Effect: Allow
                Action:
                  - dynamodb:UpdateContinuousBackups
                  - dynamodb:UpdateTable
                  - dynamodb:UpdateTimeToLive
                  - dynamodb:Describe*
                  - dynamodb:GetResourcePolicy
                  - dynamodb:ListTagsOfResource
                  - dynamodb:TagResource
                  - dynamodb:UntagResource
                Resource:
                  - !Sub ["arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${Name}", {Name: !If [MakesStorage, !Ref Table, !Ref ExistingTable]}]
              - Sid: NamedAfterStack
                Effect: Allow
                Action: ["sqs:*", "lambda:*", "scheduler:*", "logs:*", "cloudwatch:*"]
                Resource:
                  - !Sub "arn:${AWS::Partition}:sqs:${AWS::Region}:${AWS::AccountId}:${AWS::StackName}-*"
                  - !Sub "arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-*"
                  - !Sub "arn:${AWS::Partition}:scheduler:${AWS::Region}:${AWS::AccountId}:schedule/default/${AWS::StackName}-*"
                  - !Sub "arn:${AWS::Partition}:logs:${AWS::Region}:${AWS::AccountId}:log-group:${AWS::StackName}-*"
                  - !Sub "arn:${AWS::Partition}:cloudwatch:${AWS::Region}:${AWS::AccountId}:alarm:${AWS::StackName}-*"
              - Sid: Triggers
                Effect: Allow
                Action: ["lambda:*"]
                Resource: [!Sub "arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:event-source-mapping:*"]
              - Sid: Api
                Effect: Allow
                Action: ["apigateway:*"]
                Resource:
                  - !Sub "arn:${AWS::Partition}:apigateway:${AWS::Region}::/apis"
                  - !Sub "arn:${AWS::Partition}:apigateway:${AWS::Region}::/apis/*"
                  - !Sub "arn:${AWS::Partition}:apigateway:${AWS::Region}::/tags/*"
              - Sid: Roles
                Effect: Allow
                Action:
                  - iam:CreateRole
                  - iam:DeleteRole
                  - iam:GetRole
                  - iam:GetRolePolicy
                  - iam:PutRolePolicy
                  - iam:DeleteRolePolicy
                  - iam:UpdateAssumeRolePolicy
                  - iam:ListRolePolicies
                  - iam:ListAttachedRolePolicies
                  - iam:TagRole
                  - iam:UntagRole
                Resource: [!Sub "arn:${AWS::Partition}:iam::${AWS::AccountId}:role/${AWS::StackName}-*"]
              - Sid: PassRoles
                Effect: Allow
                Action: [iam:PassRole]
                Resource: [!Sub "arn:${AWS::Partition}:iam::${AWS::AccountId}:role/${AWS::StackName}-*"]
                Condition:
                  StringEquals: {iam:PassedToService: [lambda.amazonaws.com, scheduler.amazonaws.com]}
              - Sid: NotScopedByName
                Effect: Allow
                Action:
                  - lambda:CreateEventSourceMapping
                  - lambda:GetEventSourceMapping
                  - logs:*LogDelivery
                  - logs:ListLogDeliveries
                  - logs:PutResourcePolicy
                  - logs:DescribeResourcePolicies
                  - logs:DescribeLogGroups
                  - logs:DescribeIndexPolicies
                Resource: ["*"]

  # Alarms cost $0.10 a month each, which is most of an idle stack's bill.

  ApiErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The API answered 5xx. Read its logs, and check the account's Lambda concurrency.
      Namespace: AWS/ApiGateway
      MetricName: 5xx
      Dimensions: [{Name: ApiId, Value: !Ref HttpApi}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      Threshold: 5
      ComparisonOperator: GreaterThanOrEqualToThreshold
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]

  WorkerErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The worker crashed or timed out. Read its logs.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{Name: FunctionName, Value: !Ref WorkerFunction}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      Threshold: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]

  SchedulerErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Sweeps are failing, so timers may be late. Read the scheduler's logs.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{Name: FunctionName, Value: !Ref SchedulerFunction}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      Threshold: 2
      ComparisonOperator: GreaterThanOrEqualToThreshold
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]

  BacklogAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A wake-up is 20 minutes old. Either steps are waiting, so raise WorkerConcurrency, or it keeps failing, and the worker's logs say why.
      Namespace: AWS/SQS
      MetricName: ApproximateAgeOfOldestMessage
      Dimensions: [{Name: QueueName, Value: !GetAtt Queue.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      # A message stays on the queue while its steps run, for up to 15 minutes. One that fails twice
      # is older than this before its third try, so dead letters need no alarm of their own.
      Threshold: 1200
      ComparisonOperator: GreaterThanOrEqualToThreshold
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]

Outputs:
  Endpoint:
    Description: The address to give an MCP client.
    Value: !Sub "https://${HttpApi}.execute-api.${AWS::Region}.${AWS::URLSuffix}/mcp"
  ApiId:
    Description: For infra/dashboard.yaml.
    Value: !Ref HttpApi
  TableName:
    Description: STEPWELL_TABLE, for the CLI.
    Value: !If [MakesStorage, !Ref Table, !Ref ExistingTable]
  BucketName:
    Description: STEPWELL_BUCKET, for the CLI.
    Value: !If [MakesStorage, !Ref Bucket, !Ref ExistingBucket]
  QueueUrl:
    Description: STEPWELL_QUEUE_URL, for the CLI.
    Value: !Ref Queue
  KeyParameter:
    Description: STEPWELL_KEY_PARAMETER, for the CLI.
    Value: !If [MakesStorage, !Sub "/stepwell/${Table}/key", !Ref ExistingKey]
