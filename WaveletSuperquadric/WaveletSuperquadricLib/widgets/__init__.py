"""The base panel, task runner, dialogs and controls that both modules share."""
