import { contentApi } from '../api/content.js';
import { useQuery } from '../state/use-query.js';
import { FormDialog } from '../ui/dialog.js';
import { Loaded, Notice } from '../ui/feedback.js';
import { Field } from '../ui/form.js';

async function save(values: Record<string, string>): Promise<string> {
  await contentApi.documents.saveSettings(values);
  return 'Saved the languages.';
}

export function OcrDialog({ onClose }: { onClose: () => void }) {
  return (
    <FormDialog
      title="Scans and photos"
      submit={{ children: 'Save' }}
      action={save}
      onClose={onClose}
    >
      <p>Their text is read by OCR. After a change of languages, they are all read again.</p>
      <Loaded query={useQuery(contentApi.documents.settings())}>
        {({ ocrLanguages, installedOcrLanguages: installed, ocrNeeds }) => (
          <>
            {ocrNeeds && <Notice tone="warn">On the server’s host, install {ocrNeeds}.</Notice>}
            <Field
              label="Languages"
              name="ocrLanguages"
              defaultValue={ocrLanguages}
              hint={`Such as eng+deu. Installed: ${installed?.join(', ') || 'none'}.`}
              required
            />
          </>
        )}
      </Loaded>
    </FormDialog>
  );
}
