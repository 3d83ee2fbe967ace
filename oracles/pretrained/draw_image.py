"""Draws a test image for `resnet18`: a clock on a shaded wall."""

import math
import sys

from PIL import Image, ImageDraw

WIDTH, HEIGHT, RADIUS = 400, 300, 120


def point(hour: float, reach: float) -> tuple[float, float]:
    angle = hour / 12 * math.tau
    return WIDTH / 2 + reach * math.sin(angle), HEIGHT / 2 - reach * math.cos(angle)


def main(path: str) -> None:
    image = Image.new("RGB", (WIDTH, HEIGHT))
    draw = ImageDraw.Draw(image)
    for x in range(WIDTH):
        draw.line([(x, 0), (x, HEIGHT)], fill=(210 - x // 8, 190 - x // 6, 150))
    centre = point(0, 0)
    draw.circle(centre, RADIUS, fill="white", outline="saddlebrown", width=10)
    for hour in range(1, 13):
        draw.text(point(hour, 0.75 * RADIUS), str(hour), "black", anchor="mm", font_size=22)
    draw.line([centre, point(10.2, 0.45 * RADIUS)], fill="black", width=7)
    draw.line([centre, point(2, 0.65 * RADIUS)], fill="black", width=4)
    image.save(path)


if __name__ == "__main__":
    main(sys.argv[1])
