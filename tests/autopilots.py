"""A scripted autopilot."""

import numpy as np
from scipy.spatial.transform import Rotation

DATE = 1_750_000_000


class Script:
    """Packs what an autopilot says."""

    def __init__(self, system=7, component=1):
        from pymavlink.dialects.v20 import ardupilotmega

        self.codec = ardupilotmega.MAVLink(None, system, component)
        self.codec.robust_parsing = True

    def say(self, name, *fields, **more):
        return bytes(getattr(self.codec, f"{name}_encode")(*fields, **more).pack(self.codec))

    def heartbeat(self, autopilot=3):
        return self.say("heartbeat", 2, autopilot, 0, 0, 4)

    def place(self, boot_s, lat=47.0, yaw=1.0, pitch=-0.1, roll=0.2):
        ms = round(boot_s * 1000)
        position = self.say(
            "global_position_int", ms, round(lat * 1e7), 80_000_000, 490_000, 40_000, 0, 0, 0, 0
        )
        return [position, self.say("attitude", ms, roll, pitch, yaw, 0, 0, 0)]


def write_tlog(path, timed_packets):
    """Times are seconds after `DATE`."""
    path.write_bytes(b"".join(round((DATE + t) * 1e6).to_bytes(8, "big") + each for t, each in timed_packets))
    return path


def quaternion(yaw, up, roll):
    return np.roll(Rotation.from_euler("ZYX", [yaw, up, roll], degrees=True).as_quat(), 1).tolist()
