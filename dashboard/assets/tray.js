// One small request keeps the tray of jobs, and the page itself, up to date.
(() => {
  const BUSY_MS = 400;
  const IDLE_MS = 2000;
  const GLANCE_MS = 15_000;
  const tray = document.getElementById("tray");
  const list = document.getElementById("jobs");
  const offline = document.getElementById("offline");
  const isActive = (job) => ["queued", "running", "cancelling"].includes(job.state);
  let revision;
  let following = null; // A job whose sweep opens by itself, as long as the visitor stays on the page that started it.
  let timer, foldTimer;

  function show(job) {
    let item = document.getElementById(`job-${job.id}`);
    if (!item) {
      item = document.getElementById("job").content.firstElementChild.cloneNode(true);
      item.id = `job-${job.id}`;
      list.prepend(item);
    }
    const [title, open, drop, bar, text] = ["strong", "a", "button", "progress", "p"].map((s) => item.querySelector(s));
    item.dataset.state = job.state;
    item.dataset.tone = job.tone;
    title.textContent = bar.ariaLabel = job.title;
    text.textContent = job.message;
    open.hidden = !job.link;
    open.href = job.link ?? "/";
    drop.textContent = isActive(job) ? "Cancel" : "Dismiss";
    drop.disabled = job.state === "cancelling";
    drop.dataset.detail = JSON.stringify(`${job.id}/${isActive(job) ? "cancel" : "dismiss"}`);
    bar.hidden = job.state !== "running";
    if (job.share === null) bar.removeAttribute("value");
    else bar.value = job.share;
  }

  function showAll(jobs) {
    jobs.forEach(show);
    for (const item of [...list.children]) if (!jobs.some((job) => item.id === `job-${job.id}`)) item.remove();
    const active = jobs.filter(isActive).length;
    const summary = document.getElementById("tray-summary");
    const troubled = jobs.filter((job) => ["warning", "danger"].includes(job.tone)).length;
    const [number, news] = active ? [active, "in progress"] : troubled ? [troubled, "to look at"] : [jobs.length, "done"];
    const text = `${number} ${number === 1 ? "job" : "jobs"} ${news}`;
    if (summary.textContent !== text) {
      // The tray folds itself away once it has only good news, which needs no more than a glance.
      clearTimeout(foldTimer);
      if (active || troubled) tray.firstElementChild.open ||= !summary.textContent || !active;
      else foldTimer = setTimeout(() => (tray.firstElementChild.open &&= tray.matches(":hover, :focus-within")), GLANCE_MS);
      summary.textContent = text;
    }
    tray.hidden = !jobs.length;
    const followed = jobs.find((job) => job.id === following?.id && job.link && (following.early || !isActive(job)));
    if (followed) {
      if (location.pathname === following.path) forestlab.go(followed.link);
      following = null;
    }
  }

  async function pulse() {
    let pause = IDLE_MS;
    try {
      const answer = await (await fetch("/api/pulse")).json();
      if (answer.error) throw new RangeError(answer.error);
      showAll(answer.jobs);
      const force = !offline.hidden;
      offline.hidden = true;
      if ((force || answer.revision !== revision) && forestlab.refresh({ force })) revision = answer.revision;
      if (answer.jobs.some(isActive)) pause = BUSY_MS;
    } catch (error) {
      const silent = "The server does not answer. This page carries on once forestlab serve runs again.";
      offline.textContent = error instanceof RangeError ? error.message : silent;
      offline.hidden = false;
    }
    clearTimeout(timer);
    if (!document.hidden) timer = setTimeout(pulse, pause);
  }

  forestlab.startJob = async (address, request, { open }) => {
    const { id } = await forestlab.send(address, request);
    if (open) following = { id, path: location.pathname, early: open === "once begun" };
    tray.firstElementChild.open = true;
    await pulse();
  };

  Object.assign(forestlab.actions, {
    job: (request) => forestlab.startJob("/api/jobs", request, { open: request.kind === "demo" && "once ended" }),
    async dropJob(path) {
      await forestlab.send(`/api/jobs/${path}`);
      await pulse();
    },
  });

  document.addEventListener("visibilitychange", () => document.hidden || pulse());
  pulse();
})();
