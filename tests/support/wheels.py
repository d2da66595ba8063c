"""A local index of wheels like NVIDIA's, made from the simulated cuBLAS."""

import re
import zipfile


def add_wheel(build, index, version):
    major, minor, patch, _ = map(int, version.split("."))
    package, folder = ("nvidia_cublas", "cu13") if major == 13 else ("nvidia_cublas_cu12", "cublas")
    number = b"SIM_VERSION=%d%02d%02d" % (major, minor, patch)
    info = f"{package}-{version}.dist-info"
    index.mkdir(exist_ok=True)
    with zipfile.ZipFile(index / f"{package}-{version}-py3-none-any.whl", "w") as wheel:
        for name in (f"libcublas.so.{major}", f"libcublasLt.so.{major}"):
            library = (build / ("sim" if major == 13 else "sim12") / name).read_bytes()
            wheel.writestr(
                f"nvidia/{folder}/lib/{name}", re.sub(rb"SIM_VERSION=\d{6}", number, library)
            )
        wheel.writestr(
            f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {package}\nVersion: {version}\n"
        )
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{info}/RECORD", "")
