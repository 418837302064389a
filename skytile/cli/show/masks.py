"""What `score` prints for masks, and what `stability` prints."""

from skytile.cli.console import say, show_tables
from skytile_scoring.tables import Json, figure, iou_table, persistence_table, slices_table, voxel_table


def show_mask_score(score: Json) -> None:
    show_tables(iou_table(score))
    if score["slices"]:
        show_tables(slices_table(score))
    say(f"{score['frames']} frames, pixel accuracy {score['pixel_accuracy']:.3f}")


def show_stability(result: Json) -> None:
    show_tables(persistence_table(result), voxel_table("class", result["by_class"]))
    if len(result["scenes"]) > 1:
        show_tables(voxel_table("scene", result["scenes"]))
    if other := result.get("against"):
        show_tables(
            voxel_table("OP 3 or more", {"MASKS": result["recurrent"], "--against": other["recurrent"]})
        )
    if rows := [row for row in result.get("sweep", ()) if "vss" in row]:
        table = [["sweep", "OP", "VSS", "share at OP 3+", "its VSS", "its SBD"]]
        for row in rows:
            often = row["recurrent"]
            cells = f"{row['op']:.2f}", f"{row['vss']:.4f}", f"{often['share']:.1%}"
            recurrent = figure(often["vss"], ".4f"), figure(often["sbd"], ".4f")
            table.append([f"{row['what']} {row['value']:g}", *cells, *recurrent])
        show_tables(table)
    say(f"2D flicker {figure(result['flicker'], '.2f')}%, which counts the camera's own motion.")
    say("A voxel seen once has a VSS of 1, so judge a model at OP 3 or more. Stable does not mean right.")
