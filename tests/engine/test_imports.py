import subprocess
import sys

PROGRAM = """
import logging, sys
logging.basicConfig(filename=sys.argv[2], filemode="w", format="mine: %(message)s")
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and print(event))
from pathlib import Path
from capmap.engine import adapters, hardware, language_model, sketching
import capmap.attribution.curvature
adapters.Adapter(language_model.LanguageModel.load(Path(sys.argv[1]), hardware.choose_hardware()), 4, 8, 0)
logging.info("hidden")
logging.warning("kept")
print(sys.modules.get("bitsandbytes"))
"""


def test_the_engines_libraries_leave_a_programs_logging_and_the_network_alone(llama, tmp_path):
    run = subprocess.run([sys.executable, "-c", PROGRAM, llama, tmp_path / "log"], capture_output=True, text=True)
    assert run.stdout == "None\n", run.stderr
    lines = (tmp_path / "log").read_text().splitlines()
    assert "mine: kept" in lines
    assert "mine: hidden" not in lines
