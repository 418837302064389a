"""What each maker's tags mean. To add a camera, add a row: docs/cameras.md says how."""

from typing import NamedTuple

LEVEL, NADIR = "level", "nadir"


class Convention(NamedTuple):
    """Yaw is clockwise from true north. Pitch raises the camera, and roll dips its right side."""

    cameras: str
    """A pattern that is sought in "MAKE MODEL", in any case."""
    angles: str
    """The XMP property, with {} for Yaw, Pitch and Roll."""
    zero: str = LEVEL
    """Where it looks when all three are 0. At NADIR, as Pix4D has it, roll swings the view sideways."""
    pitches: tuple[float, float] = (-180, 180)
    """The row holds only for a stated pitch in this range."""
    nose: str | None = None
    """The property with the aircraft's heading."""
    pan_deg: float = 180
    """How far the gimbal turns from the nose. One that reports more has drifted."""
    airframe: str | None = None
    """The aircraft's angles, where the camera's count from those. With no `angles`, the mount is unknown."""
    is_fixed: bool = False
    """Its angles rest on those of an aircraft that shakes, and are less sure."""


_DJI, _DJI_NOSE = "drone-dji:Gimbal{}Degree", "drone-dji:FlightYawDegree"
_PIX4D = "Camera:{}"

CONVENTIONS = (
    # The first row that fits the camera, and whose tags the photo has, is taken.
    # DJI's Zenmuse X3, Z3, X5, X4S, X5S and X7 turn all the way round.
    Convention(r"\bFC(35|55|65)", _DJI, nose=_DJI_NOSE),
    # The Mavic 2 series, the Air 2 and the Air 2S can be turned by hand.
    Convention(r"\b(L1D|FC220\d|FC2403|FC3170|FC3411|MAVIC2|M2EA)", _DJI, nose=_DJI_NOSE, pan_deg=100),
    # A Phantom's gimbal lags behind the nose in a turn.
    Convention(r"\bFC(300|330|63[16]0)", _DJI, nose=_DJI_NOSE, pan_deg=30),
    # The Minis, the other Airs and Mavics, the Spark and the Neo look where the nose points.
    Convention(r"\b(FC\d|L\dD-|M3[EMT]\b)", _DJI, nose=_DJI_NOSE, pan_deg=5),
    # The Matrices and their payloads, and whoever else writes DJI's tags.
    Convention("", _DJI, nose=_DJI_NOSE),
    Convention("", "drone:Gimbal{}Degree", nose="drone:FlightYawDegree"),  # Autel's copy of them
    Convention("", "drone-parrot:Camera{}Degree"),
    Convention("", "drone-skydio:CameraOrientationNED/{}"),
    Convention("", "drone-yuneec:Gimbal{}"),
    Convention("Teledyne|Teal", "exif:Camera{}", airframe="exif:Platform{}", is_fixed=True),
    Convention("", "", airframe="FLIR:MAV{}"),  # the Vue and the Duo, wired to an autopilot
    # Autel uses Pix4D's names in both senses. Its gimbals cannot look backward, which tells some apart.
    Convention(r"\bXL715", _PIX4D),  # EVO Lite 640T
    Convention("Autel", _PIX4D, pitches=(-95, -5)),
    Convention(r"\b(X[TL]70[159]|X[TL]724)", _PIX4D, NADIR, (-5, 125)),  # EVO II and Nano
    Convention("Anafi", _PIX4D, NADIR),
    Convention("senseFly|Sequoia|MicaSense|Sentera|Delair", _PIX4D, NADIR, (-60, 125), is_fixed=True),
    # Cameras that know no angles themselves, whose photos a mapping program has tagged.
    Convention("Wingtra|Sony|Canon|^$", _PIX4D, NADIR, (-60, 125), is_fixed=True),
)

HEIGHTS = (
    "drone-dji:RelativeAltitude",
    "drone:RelativeAltitude",
    "drone-skydio:RelativeAltitude",
    "drone-yuneec:AboveHomeAltitude",
    "FLIR:MAVRelativeAltitude",
    "Camera:AboveGroundAltitude",
    "drone:AboveGroundAltitude",
    "drone-parrot:AboveGroundAltitude",
)

THREE_BY_TWO = r"\b(FC6310|FC3411|FC6510|FC6540|L1D-20|L3D-100|ZenmuseP1|X[TL]705|E90|S\.O\.D\.A|Sony)"
"""Cameras whose sensor is 3:2. That of any other whose picture is 16:9 is taken to be 4:3."""

FLIR_TAU = r"DJI (FLIR|XT)|\b(Vue|Duo Pro|Tau|thermoMAP)"
"""Thermal cameras that state their focal length, and nothing true of their sensor."""
TAU_PIXEL_MM = 0.017
TAU_SIZES = (640, 512), (336, 256)

PRIMES_35MM = (22, 24, 28, 40, 52, 58, 70, 161, 162, 166, 168)
"""DJI's fixed lenses. By them, a focal length that holds its digital zoom is told from one that does not."""
