"""The model that predicts a trial's outcome from its first rounds."""
