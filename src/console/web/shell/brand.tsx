export function Brand() {
  return (
    <div class="brand">
      <img src="console/icon.svg" alt="" width="26" height="26" />
      relay-ops
    </div>
  );
}
