"""What each agent run cost, inside the OpenTelemetry traces that you already have."""
