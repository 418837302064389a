"""On a machine with no libGL, lays OpenCV's headless build over the one that our dependencies ask for.

Both wheels own the same `cv2` folder. The first stays on record, so that pip does not bring it back.
"""

import subprocess
import sys
from importlib.metadata import version


def main() -> None:
    trial = subprocess.run([sys.executable, "-c", "import cv2"], capture_output=True, text=True)
    if "cannot open shared object file" in trial.stderr:
        print("OpenCV's window libraries are missing; installing its headless build.")
        headless = f"opencv-python-headless=={version('opencv-python')}"
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--force-reinstall"]
        subprocess.run([*pip, headless], check=True)
    subprocess.run([sys.executable, "-c", "import cv2"], check=True)


if __name__ == "__main__":
    main()
