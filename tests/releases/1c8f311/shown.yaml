# What this release's manual shows in its tables and prose. Its code blocks are in examples.md.
# test_manual.py holds today's code to each section.

extras: torch transformers segformer openvino tensorrt ground view report

# `skytile.__all__`, which the manual calls the public API.
public: >
  load run stream objects view bench dataset_frames dataset_occlusion dataset_split export tune score
  compare_arms compare_runs train study score_masks stability report fly Objects TrackedObject Study RunOptions
  Stream Frame Pose Lens Sink FlightResult Recording Bundle Detections Detector Scheduler Optics Segmenter
  Segmentation FrameRecord RunLog Score SkytileError InputError CheckFailedError DamagedSourceError

flags:
  run: >
    --out --conf --tiles --overlap --merge --classes --backend --precision --no-screen --no-zoom --track
    --notify --send --serve --basemap --batch --deadline-ms --revisit --target-cm --imgsz --frames --realtime
    --annotate --record --reconnect-s --numbered --emit --stretch --force --soft
    --pose --fov-deg --calibration --pitch-deg --stabilised --heading-deg --follow-course --yaw-offset-deg
    --height-m --height-offset-m --gps-error-m --pose-offset-s --camera-delay-ms --terrain
    --takeoff-altitude-m --altitude-offset-m
  objects: >
    --min-sightings --out --mot-out --accepted --yolo-out --coco-out --source --force --json
    --pose --fov-deg --calibration --pitch-deg --stabilised --heading-deg --follow-course --yaw-offset-deg
    --height-m --height-offset-m --gps-error-m --pose-offset-s --camera-delay-ms --terrain
    --takeoff-altitude-m --altitude-offset-m
  view: --source --labels --basemap --serve --map --ignore --missing-as-negative --rescale-labels --first-frame
  bench: --frames --seconds --json
  export: >
    --out --frame --tiles --overlap --imgsz --check --candidates --names --normalise --bgr --rgb --prompts
    --text-encoder --classes --precision --calib --labels --tolerance --zoom --no-screen --target --task --force
  tune: --out --labels --budget-ms --fps --names --normalise --bgr --rgb
  score: >
    --labels --conf --map --ignore --missing-as-negative --rescale-labels --first-frame --no-carried --split
    --assignment --occlusion --manifest --false-per-frame --ledger --tag --coco-out --yolo-out --force --json
    --vocabulary --predicted-vocabulary --merge-classes --only
  compare: --arm --baseline --slice --runs --labels
  stability: --scene --out --classes --against --merge-classes --sweep --depth --world-to-camera --json
  report: --out --labels --paper-out
  train: --out --arm --preset --weights --from-scratch --seeds --imgsz --batch --epochs --patience
  study: --out --dry-run --example --only
  dataset frames: --out --propose --fps --aruco --marker-mm --force
  dataset occlusion: --labels --clean --occluded --front-deg --max-distance
  dataset split: --out --labels --val --test --assignment --low-shot
  fly: >
    --out --sim --prefix --window --detect --serve --deadline-ms --target-cm --yes --set --gains --room-cm
    --max-takeoff-c --max-flight-c --fault --moving --time-scale --host --port
  sim: --port --video-port --scene --survey --live --fault --moving --time-scale --truth --no-auto-land
  cards: --set --yaml
  demo: --out
  doctor: --self-test

# Each function "takes its command's options as keywords". Each call here gets far enough to check them.
keywords:
  run("none", "none", "out"): &run >
    conf tiles overlap merge classes backend precision screen zoom track notify send serve basemap batch
    deadline_ms revisit target_cm imgsz frames realtime annotate record reconnect_s numbered emit stretch force
    soft stages sinks pose fov_deg calibration pitch_deg stabilised heading_deg follow_course yaw_offset_deg
    height_m height_offset_m gps_error_m pose_offset_s camera_delay_ms terrain takeoff_altitude_m
    altitude_offset_m
  stream("none", "none", out="out"): *run
  objects("stored"): >
    min_sightings out mot_out accepted yolo_out coco_out source force pose fov_deg calibration pitch_deg
    stabilised heading_deg follow_course yaw_offset_deg height_m height_offset_m gps_error_m pose_offset_s
    camera_delay_ms terrain takeoff_altitude_m altitude_offset_m
  view("stored", serve=0): source labels basemap class_map ignore missing_as_negative rescale_labels first_frame
  bench("none"): frames seconds
  export("none", "out"): >
    frame tiles overlap imgsz check candidates names normalise bgr prompts text_encoder classes precision calib
    labels tolerance zoom screen target task force
  tune("best.onnx", "long.mp4", "out", budget_ms=150): labels names normalise bgr
  score("none", "none"): >
    conf class_map ignore missing_as_negative rescale_labels first_frame carried split assignment
    occlusion manifest false_per_frame ledger tag coco_out yolo_out force
  score_masks("none", "none"): vocabulary predicted_vocabulary merge_classes ignore split manifest only
  compare_arms("none", "baseline"): arm slice runs
  compare_runs("none", "none"): labels
  stability("none", "none"): out classes against merge_classes sweep depth world_to_camera
  report("none", "out.html"): labels paper_out
  train("none", "out", arm="p2", weights="none"): preset seeds imgsz batch epochs patience
  study("none", "out"): dry_run only
  dataset_frames("none", "out"): propose fps aruco marker_mm force
  dataset_occlusion("none"): out labels clean occluded front_deg max_distance
  dataset_split("none", "out"): labels val test assignment low_shot
  fly("none", sim=True): >
    out prefix window detect serve deadline_ms target_cm yes settings gains room_cm max_takeoff_c max_flight_c
    faults moving time_scale host port

# A flag's values. The command names them when it is given a wrong one.
choices:
  run bundle frames --out out --backend: tensorrt onnxruntime-cuda openvino onnxruntime
  run bundle frames --out out --merge: seam nms
  export best.onnx --out out --precision: fp32 bf16 fp16 int8
  export best.onnx --out out --normalise: unit none imagenet clip
  export best.onnx --out out --target: onnx tensorrt
  cards: hover-pairs size-sweep paired-orbit far-orbit multi-target negatives calibrate
  fly hover-pairs --sim --yes --fault: >
    lost-replies late-replies packet-loss binary-first-packet tof-dropouts frozen-state draining-battery wind
    updraft ignored-land lost-takeoff refused-takeoff imu-error overheating motor-stop no-video video-stall
    lost-video link-gap lost-link
  score masks --labels masks --vocabulary: skyscenes uavid aeroscapes icg syndrone
  score masks --labels masks --merge-classes: syndrone-shared tess-uav
  stability masks --scene masks --depth: cm syndrone carla
  train data.yaml --out out --from-scratch --arm: >
    yolov8n yolov8n-p2 yolov8n-cbam yolov8n-p2-cbam yolov8s rtdetr-l faster-rcnn
  train data.yaml --out out --from-scratch --preset: baseline augmented

# The keys of a plan and of a card that the code blocks do not have.
files:
  card.yaml: |
    name: every key
    targets: 3
    ceiling_cm: 400
    target_size_cm: 21.6 x 9 x 6
    occluder: {percent: 50, height_mm: 150, target_length_mm: 216, target_height_mm: 60, gap_mm: 108}
    steps: [takeoff, {standoff: {distance_cm: 300}}, land]
  plan.yaml: |
    data: data.yaml
    val: {images: card, labels: labels.json}
    test: {images: frames, labels: labels.json}
    baseline: ready
    seeds: [1]
    slice: class:rc_car
    false_per_frame: 1
    train: {epochs: 1}
    run: {conf: 0.3}
    score: {missing-as-negative: true}
    arms:
      ready: {weights: bundle, bench: bench.json, run: {deadline_ms: 50}, score: {conf: 0.4}}
      checked: {weights: best.onnx, export: {calib: val, check: val}, run: {track: true}}
      trained: {recipe: yolov8n, train: {from_scratch: true, resume: true}}
      own: {model: own.yaml, train: {from_scratch: true}}
  own.yaml: "{nc: 3, backbone: [[-1, 1, Conv, [8, 3, 2]]], head: [[[0], 1, Detect, [nc]]]}"
  data.yaml: "{train: learn/images, val: card, test: frames, names: [rc_car, atv_sherp, truck_peterbilt]}"

# It makes one of each thing that `members` names. `printed` gives a command's JSON.
program: |
  import json, pathlib, shutil
  import cv2, numpy as np, skytile

  sink = skytile.Sink(lambda frame, found: None, policy="keep-all", backlog=16)
  log = skytile.run("bundle", "card", "located", track=True, sinks=[sink])
  record, manifest = next(iter(log)), json.loads(pathlib.Path("located/run.json").read_text())
  line = json.loads(pathlib.Path("located/predictions.jsonl").read_text().splitlines()[0])
  with skytile.stream("bundle", "card", serve=0) as stream:
      frame, found = next(iter(stream))
  with skytile.view("located", serve=0) as page:
      pass
  objects = skytile.objects("located")
  count = printed("objects located --json --out table.csv --out map.geojson")
  features = json.loads(pathlib.Path("map.geojson").read_text())["features"]
  point = next(each for each in features if each["properties"]["kind"] == "object")

  skytile.run("bundle", [cv2.imread("frame.jpg")] * 2, "tracked", track=True)
  skytile.objects("tracked", min_sightings=1, mot_out="gt.txt")
  tracks = printed("score tracked --labels gt.txt --json")["tracks"]
  score = skytile.score("located", "labels.json", conf=0.5)
  scored = printed("score located --labels labels.json --false-per-frame 1 --json")

  bundle = skytile.export("best.onnx", "zoomed", imgsz=192, tiles="4x4", zoom=True)
  bench = printed("bench zoomed frames --frames 1 --json")
  pathlib.Path("bench.json").write_text(json.dumps(bench))
  scheduled = skytile.Scheduler(skytile.load("zoomed"), deadline_ms=50)(cv2.imread("frame.jpg"), t=0.0)

  skytile.export("segmenter.onnx", "seg")
  with skytile.load("seg") as segmenter:
      segmentation = segmenter(cv2.imread("frame.jpg"))
  masks = printed("score masks --labels masks --json")
  stability = printed("stability masks --scene masks --against masks --sweep --json")

  recording = skytile.Recording(flight)
  printed("cards card.yaml --json")
  study = skytile.study("plan.yaml", "results", dry_run=True)

# By expression: its attributes, or the keys of its JSON.
members:
  frame: image size index name t utc pose telemetry damaged reconnected
  frame.pose: lat lon height_m yaw_deg pitch_deg roll_deg altitude_m lens
  found: >
    xyxy score class_id labels track_id carried ground corners data ms with_columns to_supervision
    from_supervision
  scheduled: track_id carried tiles
  segmentation: mask
  sink: dropped write close
  stream: url close
  page: url close
  log.info: warnings
  record: boxes frame detections
  manifest: format version task bundle_hash classes source source_path settings device started_utc boot_id warnings ended sinks
  line: index frame t status size boxes ms signature pose ground track_id
  line["pose"]: lat lon height_m yaw_deg pitch_deg roll_deg altitude_m lens
  objects: counts coverage
  next(iter(objects)): id class_name sightings lat lon radius_m
  count: count counts flickers rejected unreviewed objects written warnings coverage covered_m2
  count["objects"][0]: id class first_t last_t sightings score frame index box crop lat lon radius_m
  pathlib.Path("table.csv").read_text().splitlines()[0].split(","): >
    id class first_t last_t sightings score frame index x1 y1 x2 y2 crop lat lon radius_m moving review
  point["properties"]: kind id class name score sightings radius_m frame moving
  tracks: hota det_a ass_a idf1 id_switches objects true_objects count_error
  score: &score >
    slices precision true_positives false_positives map50 map50_95 ap50 operating_point conf boxes
    boxes_per_image ungrounded tracks oriented coverage warnings
  scored: *score
  scored["slices"]: size:<12 size:12-20 size:20-32 size:32+ class:rc_car all
  scored["slices"]["all"]: n found recall found_any_class recall_any_class
  scored["operating_point"]: budget conf false_per_frame recall
  scored["coverage"]: frames_run frames_labelled frames_scored labelled_not_run dropped unreadable
  json.loads((bundle.folder / "bundle.json").read_text()): >
    format task classes default_classes input_size batch resize colour_order tiling head candidates nms_free
    source precision variants zoom tuned notes
  bench: >
    latency_ms stages_ms fps tiles magnification frames boxes_per_frame saturated_frames watts joules_per_frame
    readings zoom whole_frame over_time backend backend_version precision variant screened batch device
    peak_memory_mb frame input real_frames bundle_hash
  bench["latency_ms"]: p50 p90 p99 max mean
  bench["stages_ms"]: tile infer merge scout pack
  bench["zoom"]: hints_per_frame sheets_per_frame tiled_frames by_hints worst_case_ms tiles_alone_ms
  masks: miou miou_present iou absent pixel_accuracy frames slices unknown_labels unknown_predictions
  stability: op vss recurrent sbd entropy flicker by_persistence by_class scenes against sweep
  recording: telemetry frames events replay journal
  study: cells comparisons
