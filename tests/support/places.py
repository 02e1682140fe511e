from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"
TEST_MODEL_REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEST_MODEL_REVISION = "12fd25f77366fa6b3b4b768ec3050bf629380bac"
