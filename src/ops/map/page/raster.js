// Paints boxes in time proportional to boxes plus pixels, however much they overlap. Each box only
// marks its corners; running sums then tell how many boxes, and how many edges, cover each pixel.
"use strict";

const DEEPEST = 63; // More overlap than this looks the same.
const HATCH_PERIOD = 8;

// By depth, out of 256: one box gives `one`, and many approach `most`.
function opacities(one, most) {
  const opacity = (_, depth) => 256 * most * (1 - (1 - one / most) ** depth);
  return Int32Array.from({ length: DEEPEST + 1 }, opacity);
}

// Colours are 0xBBGGRR. Red and blue are mixed in one multiplication.
function mix(under, over, opacity) {
  const rest = 256 - opacity;
  const redBlue = (Math.imul(under & 0xff00ff, rest) + Math.imul(over & 0xff00ff, opacity)) >>> 8;
  const green = ((under & 0xff00) * rest + (over & 0xff00) * opacity) >>> 8;
  return 0xff000000 | (redBlue & 0xff00ff) | (green & 0xff00);
}

class Raster {
  constructor(canvas, width, height) {
    this.width = canvas.width = width;
    this.height = canvas.height = height;
    this.context = canvas.getContext("2d");
    this.image = this.context.createImageData(width, height);
    this.pixels = new Int32Array(this.image.data.buffer);
    this.wholes = new Int32Array((width + 1) * (height + 1));
    this.insides = new Int32Array(this.wholes.length); // The boxes without their edges.
    this.isEmpty = true;
  }

  clear(colour) {
    this.pixels.fill(0xff000000 | colour);
  }

  markCorners(corners, left, top, right, bottom) {
    const { width, height } = this, stride = width + 1;
    left = Math.max(left, 0);
    top = Math.max(top, 0);
    right = Math.min(right, width);
    bottom = Math.min(bottom, height);
    if (left >= right || top >= bottom) return;
    corners[top * stride + left]++;
    corners[top * stride + right]--;
    corners[bottom * stride + left]--;
    corners[bottom * stride + right]++;
    this.isEmpty = false;
  }

  // Whole pixels, with both ends included.
  add(left, top, right, bottom) {
    this.markCorners(this.wholes, left, top, right + 1, bottom + 1);
    this.markCorners(this.insides, left + 1, top + 1, right, bottom);
  }

  // Paints the boxes that were added since the last call.
  paint({ fill, edge, fills, edges, hatch }) {
    if (this.isEmpty) return;
    const { width, height, pixels, wholes, insides } = this;
    const wholesAbove = new Int32Array(width), insidesAbove = new Int32Array(width);
    for (let y = 0, at = 0, corner = 0; y < height; y++, corner++) {
      for (let x = 0, whole = 0, inside = 0; x < width; x++, at++, corner++) {
        whole += wholesAbove[x] += wholes[corner];
        inside += insidesAbove[x] += insides[corner];
        if (whole === 0) continue;
        const opacity = hatch && (x + y) % HATCH_PERIOD === 0 ? hatch : fills[Math.min(whole, DEEPEST)];
        let colour = mix(pixels[at], fill, opacity);
        if (whole > inside) colour = mix(colour, edge, edges[Math.min(whole - inside, DEEPEST)]);
        pixels[at] = colour;
      }
    }
    wholes.fill(0);
    insides.fill(0);
    this.isEmpty = true;
  }

  show() {
    this.context.putImageData(this.image, 0, 0);
  }
}
