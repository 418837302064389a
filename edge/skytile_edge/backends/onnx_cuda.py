"""onnxruntime's CUDA provider, for a GPU that has no TensorRT. Tiles are cut on the CPU."""

from skytile_edge.backends.base import Backend, BackendConfig
from skytile_edge.backends.onnx_runtime import run_session
from skytile_edge.boxes import Floats, Image
from skytile_edge.errors import NotInstalledError, UnavailableError, gist
from skytile_edge.libraries import onnxruntime

_CUDA = "CUDAExecutionProvider"


class OnnxCuda(Backend):
    name, is_gpu = "onnxruntime-cuda", True

    @staticmethod
    def require() -> None:
        if _CUDA not in onnxruntime().get_available_providers():
            raise NotInstalledError(
                "This onnxruntime has no CUDA provider. Replace it with onnxruntime-gpu; "
                "`skytile doctor` gives the line for this device."
            )

    def __init__(self, config: BackendConfig) -> None:
        super().__init__(config)
        runtime, model = onnxruntime(), config.model()
        self.version = runtime.__version__
        self.batch = self.capacity = config.gpu_batch
        try:
            self._session = runtime.InferenceSession(model, providers=[_CUDA])
        except Exception as error:  # onnxruntime's errors share no base class
            raise UnavailableError(f"onnxruntime's CUDA provider did not start ({gist(error)}).") from None
        # Left to itself it turns to the CPU, both here and after a failed call.
        self._session.disable_fallback()
        if self._session.get_providers()[0] != _CUDA:
            raise UnavailableError(
                "onnxruntime's CUDA provider did not start. Check the driver, and that CUDA and cuDNN are "
                "the versions that this onnxruntime-gpu was built for."
            )

    def infer(self, tiles: Image, class_mask: Floats | None) -> list[Floats]:
        return run_session(self._session, tiles, class_mask, self.bundle.manifest.batch)
