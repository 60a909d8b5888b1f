import { createCanvas } from '@napi-rs/canvas';
import { AnnotationMode, OPS, type PDFPageProxy } from 'pdfjs-dist/legacy/build/pdf.mjs';

/** Scanners and fax servers stamp a line of real text on a page. */
const MAX_STAMP_LENGTH = 100;
/** More than a logo has, and less than a legible page. */
const MIN_SCAN_PIXELS = 500_000;
/** More shapes than a frame or a background has: letters that were turned into outlines. */
const MIN_OUTLINES = 10;

const SCALE_FOR_300_DPI = 300 / 72;
const MAX_SIDE_PIXELS = 4200;
const JPEG_QUALITY = 92;

const PICTURE_OPERATIONS = new Set<number>([
  OPS.paintImageXObject,
  OPS.paintInlineImageXObject,
  OPS.paintImageMaskXObject,
]);

/** Whether the page shows something that its text layer does not account for. */
export async function isScan(page: PDFPageProxy, textLength: number): Promise<boolean> {
  if (textLength > MAX_STAMP_LENGTH) return false;

  const { fnArray, argsArray } = await page.getOperatorList();
  const pixels = fnArray.reduce(
    (sum, operation, index) =>
      PICTURE_OPERATIONS.has(operation) ? sum + pixelsOf(argsArray[index] as Picture) : sum,
    0,
  );
  if (textLength > 0) return pixels >= MIN_SCAN_PIXELS;
  const shapes = fnArray.filter((operation) => operation === OPS.constructPath);
  return pixels > 0 || shapes.length >= MIN_OUTLINES;
}

type Picture = [id: string, width: number, height: number] | [{ width: number; height: number }];

function pixelsOf(picture: Picture): number {
  return picture.length === 1 ? picture[0].width * picture[0].height : picture[1] * picture[2];
}

/** The whole page and not its pictures: scanners cut one into strips, or into layers. */
export async function drawPage(page: PDFPageProxy): Promise<Buffer> {
  const { width, height } = page.getViewport({ scale: 1 });
  const scale = Math.min(SCALE_FOR_300_DPI, MAX_SIDE_PIXELS / Math.max(width, height));
  const canvas = createCanvas(Math.ceil(width * scale), Math.ceil(height * scale));
  try {
    const viewport = page.getViewport({ scale });
    await page.render({ canvas, viewport, annotationMode: AnnotationMode.DISABLE }).promise;
    return await canvas.encode('jpeg', JPEG_QUALITY);
  } finally {
    // Frees the pixels now. The garbage collector does not see how large they are.
    canvas.width = canvas.height = 1;
  }
}
