"""A position in each form that crews read out."""

from skytile_edge.libraries import library


def coordinates(lat: float, lon: float) -> dict[str, str]:
    """By the form's name. All are on WGS 84. UTM ends short of the poles."""
    geodesy = library("pygeodesy")
    minutes = f"{geodesy.latDMS(lat, form='dm', prec=-3)} {geodesy.lonDMS(lon, form='dm', prec=-3)}"
    forms = {"Degrees": f"{lat:.6f}, {lon:.6f}", "Degrees and minutes": minutes.replace("\N{PRIME}", "'")}
    if (grid := geodesy.toUtmUps8(lat, lon)).zone:
        forms["UTM"] = f"{grid.zone}{grid.band} {grid.easting:.0f}E {grid.northing:.0f}N"
    return forms | {"MGRS": geodesy.toMgrs(grid).toStr(sep=" ")}
