import subprocess
import sys

import pytest

FORKED = """
import os, signal, pandas as pd
from somlens import SOMClustering
from somlens.errors import InputError
from somlens.files import forks

forks._TIMEOUT_SECONDS = 0.2
pets = pd.DataFrame({"kg": [3, 4, 5, 30, 31, 33], "walks": list("nnnyyy")})
SOMClustering(2).fit(pets).assign(pets)
if not os.fork():
    signal.alarm(60)
    print(SOMClustering(2).fit(pets[["kg"]]).n_clusters_, flush=True)
    try:
        SOMClustering(2).fit(pets)
    except InputError as error:
        print(error, flush=True)
    os._exit(0)
os.wait()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks by default")
def test_a_forked_child_fits_numbers_and_refuses_text_instead_of_hanging():
    run = subprocess.run([sys.executable, "-c", FORKED], capture_output=True, text=True)
    count, message = run.stdout.splitlines()
    assert count == "2"
    assert "spawn" in message
