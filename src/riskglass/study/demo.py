"""The example that ships with riskglass. scripts/make_demo_extract.py makes its table."""

from pathlib import Path

DEMO_STUDY = Path(__file__).parent / "example" / "hba1c.toml"
