/* Added to a copy of the report. Each time ends when the next frame has been drawn. */
addEventListener("load", async () => {
  const drawn = async () => {
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    return performance.now() / 1000;
  };
  const loaded = await drawn();
  const link = [...document.querySelectorAll("#replayer .grid a[href]")].at(-1);
  const section = link && document.getElementById(link.hash.slice(1));
  const closed = section?.open === false;
  link?.click();
  const clicked = await drawn();
  const opened = closed && section.open;
  console.log("timings " + JSON.stringify({ load: loaded, click: clicked - loaded, opened }));
});
