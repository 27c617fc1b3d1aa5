"""Pretrained models that run on this machine's processor. Only `download` reaches the network."""

import os

# Both libraries report their use to their makers unless this is set before they are imported.
os.environ["ORT_DISABLE_TELEMETRY"] = os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
