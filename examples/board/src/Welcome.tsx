export function Welcome({ onEnter }: { onEnter: (link: URLSearchParams) => void }) {
  function enter(form: FormData) {
    const link = new URLSearchParams([...form].map(([field, value]) => [field, String(value).trim()]));
    location.hash = link.toString();
    onEnter(link);
  }

  return (
    <form className="welcome" action={enter}>
      <h1>Board</h1>
      <label>
        Your name
        <input name="name" required />
      </label>
      <label>
        Your node's rpcUrl
        <input name="node" required autoComplete="off" placeholder="ws://127.0.0.1:7001/rpc?token=…" />
      </label>
      <label>
        Room or invitation
        <input name="room" required autoComplete="off" defaultValue="demo://board" />
      </label>
      <button type="submit">Enter</button>
    </form>
  );
}
