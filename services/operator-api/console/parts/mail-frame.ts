import { html, type View } from '../html.ts';

/**
 * Shows a mail's HTML in a frame that runs no script and, by its own policy, loads nothing. It keeps this origin only
 * so that the console can fill and measure it.
 */
export function MailFrame({ markup }: { markup: string }): View {
  function fill(event: Event): void {
    const frame = event.target as HTMLIFrameElement;
    const page = frame.contentDocument;
    if (!page?.URL.endsWith('/mail-frame')) return;
    const mail = page.createElement('html');
    mail.innerHTML = markup;
    // A policy does not stop these from opening a connection, nor a browser from doing so for a link under the pointer.
    for (const element of mail.querySelectorAll('link, meta[http-equiv], iframe, frame')) element.remove();
    for (const anchor of mail.querySelectorAll('a[href], area[href]')) {
      anchor.setAttribute('title', anchor.getAttribute('href') ?? '');
      anchor.removeAttribute('href');
    }
    page.documentElement.replaceWith(mail);
    const fit = (): void => frame.setAttribute('height', String(Math.min(mail.offsetHeight, innerHeight * 3)));
    new ResizeObserver(() => requestAnimationFrame(fit)).observe(mail);
  }
  return html`<iframe key=${markup} title="The mail" sandbox="allow-same-origin" src="console/mail-frame" onLoad=${fill} />`;
}
