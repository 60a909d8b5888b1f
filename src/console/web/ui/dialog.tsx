import type { ComponentChildren } from 'preact';
import { useId, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { Button, type ButtonLook } from './button.js';
import { Form, type FormProps } from './form.js';
import { RunningOperations } from './progress.js';

interface DialogProps {
  title: string;
  onClose: () => void;
  children: ComponentChildren;
}

/** The browser's modal dialog holds the focus, closes on Escape and gives the focus back. */
export function Dialog({ title, onClose, children }: DialogProps) {
  const element = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  useLayoutEffect(() => {
    const dialog = element.current;
    dialog?.showModal();
    return () => dialog?.close();
  }, []);
  return (
    <dialog ref={element} aria-labelledby={titleId} onClose={onClose}>
      <header>
        <h2 id={titleId}>{title}</h2>
        <Button kind="quiet" icon="close" label="Close" onClick={onClose} />
      </header>
      {children}
    </dialog>
  );
}

/** Closes when its action has succeeded. */
export function FormDialog({ title, onClose, submit, action, children }: DialogProps & FormProps) {
  const actAndClose: FormProps['action'] = async (values) => {
    const outcome = await action(values);
    onClose();
    return outcome;
  };
  return (
    <Dialog title={title} onClose={onClose}>
      <Form
        submit={submit}
        action={actAndClose}
        onCancel={onClose}
        progress={<RunningOperations />}
      >
        {children}
      </Form>
    </Dialog>
  );
}

interface DialogButtonProps extends ButtonLook {
  dialog: (close: () => void) => ComponentChildren;
}

export function DialogButton({ dialog, ...look }: DialogButtonProps) {
  const [open, setOpen] = useState(false);
  return (
    <>
      <Button {...look} onClick={() => setOpen(true)} />
      {open && dialog(() => setOpen(false))}
    </>
  );
}

interface ConfirmButtonProps extends Pick<DialogProps, 'title' | 'children'> {
  verb: string;
  action: () => unknown;
}

/** Asks before it acts. */
export function ConfirmButton({ verb, ...question }: ConfirmButtonProps) {
  return (
    <DialogButton
      dialog={(close) => (
        <FormDialog {...question} submit={{ kind: 'danger', children: verb }} onClose={close} />
      )}
    >
      {verb}
    </DialogButton>
  );
}
