// Amounts in cores, GiB and GPUs, worded as `Phrases` words them. The page's data has its scales.

const MOST_DECIMALS = 18;

class Amounts {
  // Per dimension, the usual scale and perhaps one for less than one of that.
  constructor(scales) {
    this.scales = scales;
  }

  knows(dimension) {
    return this.scales[dimension][0].unit !== "";
  }

  // None of the counts reads as 0, or as another, unless it is.
  of(dimension, ...counts) {
    const sorted = [...new Set([0, ...counts])].sort((a, b) => a - b);
    const gap = Math.min(...sorted.slice(1).map((count, at) => count - sorted[at]));
    const [usual, small = usual] = this.scales[dimension];
    return counts.map((count) => {
      const { unit, size, decimals } = count && count * usual.size < 1 ? small : usual;
      const needed = Math.min(Math.ceil(Math.log10(2 / (gap * size))), MOST_DECIMALS);
      const figure = (count * size).toLocaleString("en-US", { maximumFractionDigits: Math.max(decimals, needed) });
      const plural = ["core", "GPU", ""].includes(unit) && figure !== "1" ? "s" : "";
      return { figure, unit, text: `${figure}\u00a0${unit || "unit"}${plural}` };
    });
  }

  text(dimension, count) {
    return this.of(dimension, count)[0].text;
  }

  partOf(dimension, part, whole) {
    const [first, second] = this.of(dimension, part, whole);
    return `${first.unit === second.unit ? first.figure : first.text} of ${second.text}`;
  }

  // An estimate, and so no whole number of units.
  lostGpu(count) {
    return this.knows("gpu") ? this.of("gpu", count)[0].figure : number(count);
  }
}
