"""Publishes each frame's boxes to ROS 2, as vision_msgs/Detection2DArray on the topic `detections`.

python ros2_detections.py MODEL SOURCE RUN
"""

import sys

import rclpy
from builtin_interfaces.msg import Time
from rclpy.node import Node
from std_msgs.msg import Header
from vision_msgs.msg import Detection2D, Detection2DArray, ObjectHypothesisWithPose

import skytile


class RosSink(skytile.Sink):
    def __init__(self, node: Node, frame_id: str = "camera") -> None:
        super().__init__()
        self._node, self._frame_id = node, frame_id
        self._publisher = node.create_publisher(Detection2DArray, "detections", 10)

    def write(self, frame: skytile.Frame, found: skytile.Detections) -> None:
        """A frame with no box gets a message too, so that nothing stale stays on a subscriber's screen."""
        message = Detection2DArray()
        message.header = Header(stamp=self._stamp(frame), frame_id=self._frame_id)
        for at, (x1, y1, x2, y2) in enumerate(found.xyxy.tolist()):
            result, detection = ObjectHypothesisWithPose(), Detection2D()
            result.hypothesis.class_id, result.hypothesis.score = found.labels[at], float(found.score[at])
            detection.header, detection.results = message.header, [result]
            box = detection.bbox
            box.center.position.x, box.center.position.y = (x1 + x2) / 2, (y1 + y2) / 2
            box.size_x, box.size_y = x2 - x1, y2 - y1
            detection.id = "" if found.track_id is None else str(found.track_id[at])
            message.detections.append(detection)
        self._publisher.publish(message)

    def _stamp(self, frame: skytile.Frame) -> Time:
        """When a camera's frame came. A file's has no date, and gets ROS's clock."""
        if frame.utc is None:
            return self._node.get_clock().now().to_msg()
        return Time(sec=int(frame.utc.timestamp()), nanosec=frame.utc.microsecond * 1000)


def main(model: str, source: str, out: str) -> None:
    rclpy.init()
    try:
        skytile.run(model, source, out, track=True, sinks=[RosSink(Node("skytile"))])
    finally:
        rclpy.try_shutdown()


if __name__ == "__main__":
    main(*sys.argv[1:])
