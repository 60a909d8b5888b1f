const MAX_FILES = 1000;

/** What systems and editors leave in folders. */
const CLUTTER = /^(\.|~\$|(thumbs\.db|desktop\.ini|__MACOSX)$)/i;

/** The files of a drop, with those in its folders. Call it during the event, which its items do not outlive. */
export async function droppedFiles({ items }: DataTransfer): Promise<File[]> {
  const dropped = [...items].map((item) => {
    const entry = item.webkitGetAsEntry();
    return entry?.isDirectory ? entry : item.getAsFile();
  });
  const files: File[] = [];
  for (const item of dropped) {
    if (item instanceof File) files.push(item);
    else if (item) await collect(item, files);
  }
  if (files.length === 0) throw new Error('The folder holds no files.');
  return files;
}

async function collect(entry: FileSystemEntry, files: File[]): Promise<void> {
  if (entry.isFile) {
    if (files.length >= MAX_FILES) throw new Error(`Drop at most ${MAX_FILES} files at a time.`);
    files.push(
      await new Promise((resolve, reject) => (entry as FileSystemFileEntry).file(resolve, reject)),
    );
    return;
  }
  const reader = (entry as FileSystemDirectoryEntry).createReader();
  // Each call gives only the next few.
  const next = () =>
    new Promise<FileSystemEntry[]>((resolve, reject) => reader.readEntries(resolve, reject));
  for (let entries = await next(); entries.length > 0; entries = await next()) {
    for (const child of entries) if (!CLUTTER.test(child.name)) await collect(child, files);
  }
}
