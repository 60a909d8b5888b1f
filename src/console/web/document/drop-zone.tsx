import { useEffect, useState } from 'preact/hooks';
import { api } from '../api/routes.js';
import { formatCount, messageOf } from '../format.js';
import { announce } from '../state/toasts.js';
import { refresh } from '../state/use-query.js';
import { FileButton } from '../ui/button.js';
import { NoticeList } from '../ui/feedback.js';

/** Takes files that are dropped anywhere on the page, where the browser would open them. */
function useDrops(onFiles: (files: File[]) => void): boolean {
  const [dragging, setDragging] = useState(false);
  useEffect(() => {
    const listening = new AbortController();
    const on = (type: 'dragover' | 'dragleave' | 'drop') =>
      addEventListener(
        type,
        (event) => {
          if (!event.dataTransfer?.types.includes('Files')) return;
          event.preventDefault();
          setDragging(type === 'dragover');
          if (type === 'drop') onFiles([...event.dataTransfer.files]);
        },
        { signal: listening.signal },
      );
    (['dragover', 'dragleave', 'drop'] as const).forEach(on);
    return () => listening.abort();
  }, [onFiles]);
  return dragging;
}

export function DropZone() {
  const [waiting, setWaiting] = useState(0);
  const [refusals, setRefusals] = useState<string[]>([]);

  // One refusal does not stop the other files, and more may be dropped meanwhile.
  async function upload(files: File[]): Promise<void> {
    if (waiting === 0) setRefusals([]);
    setWaiting((count) => count + files.length);
    let stored = 0;
    for (const file of files) {
      try {
        await api.documents.upload(file);
        stored++;
      } catch (error) {
        setRefusals((earlier) => [...earlier, `${file.name}: ${messageOf(error)}`]);
      }
      setWaiting((count) => count - 1);
    }
    if (stored > 0) announce('good', `Uploaded ${formatCount(stored, 'file')}.`);
    refresh();
  }
  const onFiles = (files: File[]) => void upload(files);
  const dragging = useDrops(onFiles);

  return (
    <>
      <div class={`drop-zone ${dragging ? 'dragging' : ''}`}>
        <div>
          <strong>
            {waiting > 0 ? `Uploading, ${formatCount(waiting, 'file')} to go…` : 'Drop files here'}
          </strong>
          <p class="muted">
            Up to 50 MB each. The text of PDF, Office and text files becomes searchable.
          </p>
        </div>
        <FileButton multiple busy={waiting > 0} onFiles={onFiles}>
          Choose files
        </FileButton>
      </div>
      <NoticeList tone="bad" title="Not uploaded" items={refusals} />
    </>
  );
}
