"""Writes a series as a GIF or an MP4, one frame at a time."""

import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import xarray as xr
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import GifImagePlugin, Image, ImageChops

from quench.errors import QuenchError
from quench.files import atomic_write, with_progress
from quench.pictures.fields import FieldPicture, Style
from quench.run import Run


def write_movie(
    run: Run,
    series: Sequence[xr.Dataset],
    path: Path,
    names: Sequence[str],
    style: Style,
    fps: float,
    dpi: float,
) -> None:
    """Writes the movie. Unless the style rescales, all frames share the scales and the box."""
    kind = path.suffix.lower()
    if kind not in (".gif", ".mp4"):
        raise QuenchError(f"{path}: a movie's name ends in .gif or .mp4")
    if kind == ".mp4" and not shutil.which("ffmpeg"):
        raise QuenchError(
            "an MP4 needs ffmpeg, which is not on the PATH; install it, or write a .gif"
        )
    picture = FieldPicture(run, series[len(series) // 2], names, style)
    picture.fit(with_progress(series, "Finding the scales"))
    figure = picture.lay_out()
    figure.set_dpi(dpi)
    canvas = FigureCanvasAgg(figure)

    def rasterize() -> Image.Image:
        canvas.draw()  # type: ignore[no-untyped-call]
        size = canvas.get_width_height()
        pixels = bytes(canvas.buffer_rgba())  # type: ignore[no-untyped-call]
        return Image.frombytes("RGBA", size, pixels).convert("RGB")

    def images() -> Iterator[Image.Image]:
        for frame in with_progress(series, "Drawing"):
            picture.show(frame)
            yield rasterize()

    size = rasterize().size
    figure.set_layout_engine("none")  # or the panels would shift with the heading
    with atomic_write(path) as temp_path:
        (_write_gif if kind == ".gif" else _write_mp4)(temp_path, size, images(), fps)


def _write_gif(
    path: Path, size: tuple[int, int], images: Iterator[Image.Image], fps: float
) -> None:
    """Writes a GIF frame by frame, where Pillow's own loop would hold every frame in memory."""
    pause = max(round(100 / fps), 2) * 10  # ms; browsers slow a shorter one down
    before = None
    with path.open("wb") as file:
        file.writelines(GifImagePlugin.getheader(Image.new("P", size), info={"loop": 0})[0])
        for image in images:
            box = (0, 0, *image.size)
            if before is not None:
                box = ImageChops.difference(image, before).getbbox() or (0, 0, 1, 1)
            changed = image.crop(box).quantize(256)
            chunks = GifImagePlugin.getdata(
                changed, box[:2], duration=pause, include_color_table=True
            )
            file.writelines(chunks)
            chunks.clear()  # some versions of Pillow keep the list until the collector runs
            before = image
        file.write(b";")


def _write_mp4(
    path: Path, size: tuple[int, int], images: Iterator[Image.Image], fps: float
) -> None:
    source = f"-f rawvideo -pix_fmt rgb24 -s {size[0]}x{size[1]} -r {fps} -i -"
    # Players want even sides, and this kind of pixel.
    target = "-vf pad=ceil(iw/2)*2:ceil(ih/2)*2:color=white -pix_fmt yuv420p -y"
    command = ["ffmpeg", "-loglevel", "error", *source.split(), *target.split(), str(path)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as ffmpeg:
        assert ffmpeg.stdin is not None
        with suppress(BrokenPipeError):
            for image in images:
                ffmpeg.stdin.write(image.tobytes())
        complaint = ffmpeg.communicate()[1].decode(errors="replace")
    if ffmpeg.returncode != 0:
        raise OSError(f"ffmpeg failed: {' '.join(complaint.split())}")
