AWSTemplateFormatVersion: "2010-09-09"
Description: A CloudWatch dashboard for a Stepwell stack, and alarms about its runs. They stand apart because they can cost more than the idle stack.

Parameters:
  HubStack:
    Type: String
    Default: stepwell
    Description: The Stepwell stack's name, which begins the names of its functions, table and queues.
  ApiId:
    Type: String
    Description: That stack's ApiId output.
  AlarmTopicArn:
    Type: String
    Default: ""
    Description: An SNS topic that the alarms notify.
  FailedRuns:
    Type: Number
    Default: 1
    MinValue: 1
    Description: Runs that must fail in five minutes to raise an alarm.
  LateMilliseconds:
    Type: Number
    Default: 120000
    MinValue: 1
    Description: Lateness of due work that raises an alarm. A timer of over 15 minutes waits for the sweep, and so may be a minute late.
  GateAgeSeconds:
    Type: Number
    Default: 259200
    MinValue: 1
    Description: Age of an open gate that raises an alarm. After a gate's first hour it may be reported only once a day.

Conditions:
  HasAlarmTopic: !Not [!Equals [!Ref AlarmTopicArn, ""]]

Resources:
  Dashboard:
    Type: AWS::CloudWatch::Dashboard
    Properties:
      DashboardName: !Sub "${HubStack}-${AWS::Region}"
      DashboardBody: !Sub |
        {"widgets": [
          {"type": "metric", "width": 12, "height": 6, "properties": {"title": "Runs", "region": "${AWS::Region}", "metrics": [
            ["Stepwell/${HubStack}", "RunsStarted", {"stat": "Sum"}],
            ["Stepwell/${HubStack}", "RunsSucceeded", {"stat": "Sum"}],
            ["Stepwell/${HubStack}", "RunsFailed", {"stat": "Sum"}],
            ["Stepwell/${HubStack}", "RunsCancelled", {"stat": "Sum"}]
          ]}},
          {"type": "metric", "width": 12, "height": 6, "properties": {"title": "Duration of steps", "region": "${AWS::Region}", "metrics": [
            ["Stepwell/${HubStack}", "StepDuration", {"stat": "p50"}],
            ["Stepwell/${HubStack}", "StepDuration", {"stat": "p99"}]
          ]}},
          {"type": "metric", "width": 12, "height": 6, "properties": {"title": "Lateness of due work", "region": "${AWS::Region}", "metrics": [
            ["Stepwell/${HubStack}", "Lateness", {"stat": "p50"}],
            ["Stepwell/${HubStack}", "Lateness", {"stat": "p99"}],
            ["Stepwell/${HubStack}", "Lateness", {"stat": "Maximum"}]
          ]}},
          {"type": "metric", "width": 12, "height": 6, "properties": {"title": "Open gates, and the oldest one's age", "region": "${AWS::Region}", "metrics": [
            ["Stepwell/${HubStack}", "GatesOpen", {"stat": "Maximum"}],
            ["Stepwell/${HubStack}", "OldestGateAge", {"stat": "Maximum", "yAxis": "right"}]
          ]}},
          {"type": "metric", "width": 12, "height": 6, "properties": {"title": "Model tokens", "region": "${AWS::Region}", "metrics": [
            ["Stepwell/${HubStack}", "ModelTokens", {"stat": "Sum"}]
          ]}},
          {"type": "metric", "width": 12, "height": 6, "properties": {"title": "Requests", "region": "${AWS::Region}", "metrics": [
            ["AWS/ApiGateway", "Count", "ApiId", "${ApiId}", {"stat": "Sum"}],
            ["AWS/ApiGateway", "4xx", "ApiId", "${ApiId}", {"stat": "Sum"}],
            ["AWS/ApiGateway", "5xx", "ApiId", "${ApiId}", {"stat": "Sum"}]
          ]}},
          {"type": "metric", "width": 12, "height": 6, "properties": {"title": "Latency", "region": "${AWS::Region}", "metrics": [
            ["AWS/ApiGateway", "Latency", "ApiId", "${ApiId}", {"stat": "p50"}],
            ["AWS/ApiGateway", "Latency", "ApiId", "${ApiId}", {"stat": "p99"}]
          ]}},
          {"type": "metric", "width": 12, "height": 6, "properties": {"title": "Function errors and throttles", "region": "${AWS::Region}", "metrics": [
            [{"expression": "SEARCH('{AWS/Lambda,FunctionName} MetricName=\"Errors\" ${HubStack}', 'Sum', 300)"}],
            [{"expression": "SEARCH('{AWS/Lambda,FunctionName} MetricName=\"Throttles\" ${HubStack}', 'Sum', 300)"}]
          ]}},
          {"type": "metric", "width": 12, "height": 6, "properties": {"title": "Age of the oldest wake-up", "region": "${AWS::Region}", "metrics": [
            [{"expression": "SEARCH('{AWS/SQS,QueueName} MetricName=\"ApproximateAgeOfOldestMessage\" ${HubStack}', 'Maximum', 300)"}]
          ]}},
          {"type": "metric", "width": 12, "height": 6, "properties": {"title": "Table units", "region": "${AWS::Region}", "metrics": [
            [{"expression": "SEARCH('{AWS/DynamoDB,TableName} MetricName=\"ConsumedReadCapacityUnits\" ${HubStack}', 'Sum', 300)"}],
            [{"expression": "SEARCH('{AWS/DynamoDB,TableName} MetricName=\"ConsumedWriteCapacityUnits\" ${HubStack}', 'Sum', 300)"}]
          ]}},
          {"type": "metric", "width": 12, "height": 6, "properties": {"title": "Table throttles", "region": "${AWS::Region}", "metrics": [
            [{"expression": "SEARCH('{AWS/DynamoDB,TableName} MetricName=\"ReadThrottleEvents\" ${HubStack}', 'Sum', 300)"}],
            [{"expression": "SEARCH('{AWS/DynamoDB,TableName} MetricName=\"WriteThrottleEvents\" ${HubStack}', 'Sum', 300)"}]
          ]}}
        ]}

  FailedRunsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Runs have failed. The console lists them, with the causes.
      Namespace: !Sub "Stepwell/${HubStack}"
      MetricName: RunsFailed
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      Threshold: !Ref FailedRuns
      ComparisonOperator: GreaterThanOrEqualToThreshold
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]

  LatenessAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Due work is late. Check the worker's concurrency and throttles.
      Namespace: !Sub "Stepwell/${HubStack}"
      MetricName: Lateness
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      Threshold: !Ref LateMilliseconds
      ComparisonOperator: GreaterThanOrEqualToThreshold
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]

  OldGateAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A gate has waited long for a person. The console lists the pending approvals.
      Namespace: !Sub "Stepwell/${HubStack}"
      MetricName: OldestGateAge
      Statistic: Maximum
      Period: 86400
      EvaluationPeriods: 1
      Threshold: !Ref GateAgeSeconds
      ComparisonOperator: GreaterThanOrEqualToThreshold
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]
