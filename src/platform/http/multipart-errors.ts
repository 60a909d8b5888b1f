import { CodedError } from '../../engine/errors.js';

export const invalidForm = (detail?: string) =>
  new CodedError('invalid', 'MULTIPART_INVALID', 'Invalid multipart form data', { detail });

export const noFile = () =>
  new CodedError('invalid', 'FILE_REQUIRED', 'No file provided', {
    detail: 'Send it, with a file name, in the form field "file".',
  });
