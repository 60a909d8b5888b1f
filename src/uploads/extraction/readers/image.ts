import { imageSize } from 'image-size';
import type { Reader } from '../extract-text.js';

export const read: Reader = (bytes) => {
  const { width, height, type = 'unknown' } = imageSize(bytes);
  return `Image: ${width}x${height}\nFormat: ${type}`;
};
