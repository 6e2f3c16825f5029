"""The fields that hold a policy, which the Policy tab and the training form share."""
