// The tab's session storage. A browser that blocks the site's data throws at the mere mention of it.

function open() {
  try {
    return sessionStorage;
  } catch {
    return undefined;
  }
}

export const storage = open();
