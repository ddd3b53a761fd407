// A chart's card as a PNG that stands alone: its words, its legend and the chart, in light colours on white.
(() => {
  "use strict";

  const WIDTH = 900, EDGE = 24, SCALE = 2, LINE = 20, MARK = 26;
  const INK = "#1a211d", SOFT = "#58635c";
  const DASHES = { solid: [], dash: [6, 3], dot: [2, 3] };

  function recoloured(value, colours) {
    if (typeof value === "string") return Object.hasOwn(colours, value) ? colours[value] : value;
    if (Array.isArray(value)) return value.map((each) => recoloured(each, colours));
    if (value?.constructor !== Object) return value;
    return Object.fromEntries(Object.entries(value).map(([name, each]) => [name, recoloured(each, colours)]));
  }

  async function chartImage(plot) {
    const { light = {} } = plot.layout.meta ?? plot.layout.template?.layout?.meta ?? {};
    const figure = recoloured({ data: plot.data, layout: plot.layout }, light);
    const size = { width: WIDTH - 2 * EDGE, height: Math.max(plot.clientHeight, 320) };
    const image = new Image();
    image.src = await Plotly.toImage(figure, { format: "png", scale: SCALE, ...size });
    await image.decode();
    return { image, ...size };
  }

  // The shapes of .fl-swatch in charts.css, in a box of 18 pixels that is centred on the origin.
  function mark(pen, shape, colour) {
    Object.assign(pen, { fillStyle: colour, strokeStyle: colour, lineWidth: 2, globalAlpha: shape === "band" ? 0.3 : 1 });
    const circle = (radius) => new Path2D(`M${-radius} 0a${radius} ${radius} 0 1 0 0 -0.01z`);
    pen.setLineDash(DASHES[shape] ?? []);
    if (shape in DASHES) pen.stroke(new Path2D("M-9 0h18"));
    else if (shape === "band") pen.fillRect(-9, -5, 18, 10);
    else if (shape === "diamond") pen.fill(new Path2D("M-6 0l6 -6l6 6l-6 6z"));
    else if (shape !== "ring") pen.fill(circle(shape === "target" ? 3.5 : 5));
    if (shape === "ring" || shape === "target") pen.stroke(circle(shape === "ring" ? 4 : 7));
  }

  // Draws what stands above the chart, and gives its height.
  function heading(pen, card) {
    const family = getComputedStyle(card).fontFamily;
    let x, y = EDGE - LINE / 2;
    const newLine = (gap = 0) => { x = EDGE; y += LINE + gap; };
    function write(text, indent = 0) {
      const width = indent + pen.measureText(text).width;
      if (x > EDGE && x + width > WIDTH - EDGE) newLine();
      pen.fillText(text, x + indent, y, WIDTH - 2 * EDGE - indent);
      x += width;
      return x - width;
    }
    pen.textBaseline = "middle";
    for (const [selector, font, fillStyle] of [[".fl-card-title", "600 17px", INK], [".fl-card-lead", "14px", INK], [".fl-caption", "13px", SOFT]]) {
      const words = card.querySelector(selector)?.textContent.match(/\S+/g);
      if (!words) continue;
      Object.assign(pen, { font: `${font} ${family}`, fillStyle });
      newLine(3);
      words.forEach((word) => write(`${word} `));
    }
    const swatches = [...card.querySelectorAll(".fl-legend .fl-swatch")].filter((one) => !one.closest("[aria-pressed=false]"));
    if (swatches.length) newLine(8);
    Object.assign(pen, { font: `13px ${family}`, fillStyle: INK });
    for (const swatch of swatches) {
      const start = write(swatch.textContent, MARK);
      x += 16;
      pen.save();
      pen.translate(start + 11, y);
      mark(pen, swatch.classList[1].slice("fl-".length), swatch.style.getPropertyValue("--colour"));
      pen.restore();
    }
    return y + LINE;
  }

  forestlab.pictureAddress = async (plot) => {
    const card = plot.closest(".fl-card"), chart = await chartImage(plot);
    const canvas = document.createElement("canvas"), pen = canvas.getContext("2d");
    const top = heading(pen, card), height = top + chart.height + EDGE / 2;
    Object.assign(canvas, { width: SCALE * WIDTH, height: SCALE * height });
    pen.scale(SCALE, SCALE);
    pen.fillStyle = "#fff";
    pen.fillRect(0, 0, WIDTH, height);
    heading(pen, card);
    pen.drawImage(chart.image, EDGE, top, chart.width, chart.height);
    return URL.createObjectURL(await new Promise((resolve) => canvas.toBlob(resolve)));
  };
})();
