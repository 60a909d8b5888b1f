import { useEffect, useRef } from 'preact/hooks';
import uPlot from 'uplot';

const HEIGHT = 170;
const FONT = "11px -apple-system, 'Segoe UI', Arial, sans-serif";
const GROUP_WIDTH = 0.7;
const WIDEST_BAR = 32;
const WHOLE_STEPS = Array.from({ length: 15 }, (_, power) =>
  [1, 2, 5].map((step) => step * 10 ** power),
).flat();

interface Series {
  name: string;
  colour: string;
  values: number[];
}

interface BarChartProps {
  /** One for each group of bars: short for the axis, in full for the legend. */
  labels: { short: string; full: string }[];
  series: [Series] | [Series, Series];
  format: (value: number) => string;
}

/** A canvas knows no CSS variables. A function, so that each redraw takes the current theme's colour. */
const themed = (colour: string) => (plot: uPlot) => {
  plot.ctx.canvas.style.color = colour;
  return getComputedStyle(plot.ctx.canvas).color;
};

function optionsFor({ labels, series, format }: BarChartProps, width: number): uPlot.Options {
  const axis = {
    stroke: themed('var(--muted)'),
    font: FONT,
    ticks: { show: false },
    incrs: WHOLE_STEPS,
  };
  // A pair stands to the left and the right of its place.
  const bars = (position: number) =>
    uPlot.paths.bars?.({
      size: [GROUP_WIDTH / series.length, WIDEST_BAR],
      align: series.length === 1 ? 0 : position === 0 ? -1 : 1,
      radius: 0.15,
    });
  // With no pointer on the chart, the legend shows the latest values.
  const shown = (index: number | null) => index ?? labels.length - 1;
  return {
    width,
    height: HEIGHT,
    padding: [8, 8, 0, 0],
    cursor: { y: false, points: { show: false }, drag: { x: false } },
    legend: {
      markers: { width: 0, fill: (_, index) => series[index - 1]?.colour ?? 'none' },
    },
    scales: {
      x: { time: false, range: [-0.5, labels.length - 0.5] },
      y: { range: (_, _min, max) => [0, Math.max(max * 1.1, 2)] },
    },
    axes: [
      {
        ...axis,
        size: 26,
        space: 44,
        grid: { show: false },
        values: (_, ticks) =>
          ticks
            .map((tick) => labels[tick]?.short)
            .map((text, index, all) => (text && text !== all[index - 1] ? text : null)),
      },
      {
        ...axis,
        size: (_, texts: string[] | null) =>
          12 + 7 * Math.max(...(texts ?? ['']).map((text) => text.length)),
        grid: { stroke: themed('var(--line)'), width: 1 },
        values: (_, ticks) => ticks.map(format),
      },
    ],
    series: [
      { label: ' ', value: (_, _x, _series, index) => labels[shown(index)]?.full ?? '' },
      ...series.map(({ name, colour, values }, position): uPlot.Series => ({
        label: name,
        width: 0,
        fill: themed(colour),
        paths: bars(position),
        points: { show: false },
        value: (_, _y, _series, index) => format(values[shown(index)] ?? 0),
      })),
    ],
  };
}

/** What the canvas shows, for those who cannot see it. */
function describe({ labels, series, format }: BarChartProps): string {
  const group = (index: number) =>
    series.map(({ name, values }) => `${name} ${format(values[index] ?? 0)}`).join(', ');
  return labels.map(({ full }, index) => `${full}: ${group(index)}`).join('; ');
}

export function BarChart(props: BarChartProps) {
  const element = useRef<HTMLDivElement>(null);
  const description = describe(props);

  useEffect(() => {
    const host = element.current;
    if (!host) return;
    const data: uPlot.AlignedData = [
      [...props.labels.keys()],
      ...props.series.map(({ values }) => values),
    ];
    const plot = new uPlot(optionsFor(props, host.clientWidth), data, host);
    const resizes = new ResizeObserver(() =>
      plot.setSize({ width: host.clientWidth, height: HEIGHT }),
    );
    resizes.observe(host);
    const theme = matchMedia('(prefers-color-scheme: dark)');
    theme.onchange = () => plot.redraw();
    return () => {
      theme.onchange = null;
      resizes.disconnect();
      plot.destroy();
    };
  }, [description]);

  return <div ref={element} class="chart" role="img" aria-label={description} />;
}
