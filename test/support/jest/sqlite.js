// The addon serves one realm of a process, so tests share the program's.
export default (await globalThis.importOutside('better-sqlite3')).default;
