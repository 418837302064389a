"""A position in each form that crews read out."""

from contextlib import suppress

from skytile_edge.libraries import library


def coordinates(lat: float, lon: float) -> dict[str, str]:
    """By the form's name. All are on WGS 84."""
    geodesy = library("pygeodesy")
    minutes = geodesy.latDMS(lat, form="dm", prec=-3), geodesy.lonDMS(lon, form="dm", prec=-3)
    forms = {
        "Degrees": f"{lat:.6f}, {lon:.6f}",
        "Degrees and minutes": " ".join(minutes).replace("\N{PRIME}", "'"),
    }
    with suppress(ValueError):  # UTM ends short of the poles
        grid = geodesy.toUtm8(lat, lon)
        forms["UTM"] = f"{grid.zone}{grid.band} {grid.easting:.0f}E {grid.northing:.0f}N"
    return forms | {"MGRS": geodesy.toMgrs(geodesy.toUtmUps8(lat, lon)).toStr(sep=" ")}
