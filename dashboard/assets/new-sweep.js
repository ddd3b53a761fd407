// Uploads, from a button or a file dropped on any page, and the form's Start.
(() => {
  const chooser = document.getElementById("file-chooser");
  const limit = Number(document.body.dataset.uploadMb);
  let purpose = "data";

  // XMLHttpRequest, because fetch does not report an upload's progress.
  function upload(file, as) {
    if (file.size > limit * 2 ** 20) {
      return forestlab.say(`${file.name} is over the upload limit of ${limit} MB. Raise it with forestlab serve --upload-limit.`, 12);
    }
    const request = new XMLHttpRequest();
    request.open("POST", `/api/uploads?${new URLSearchParams({ name: file.name })}`);
    request.setRequestHeader("Content-Type", "application/octet-stream");
    request.responseType = "json";
    request.upload.onprogress = ({ loaded, total }) =>
      forestlab.say(`Uploading ${file.name}: ${Math.round((100 * loaded) / total)}%`, 60);
    request.onloadend = () => {
      const { token, error = `${file.name} could not be uploaded.` } = request.response ?? {};
      if (!token) return forestlab.say(error, 12);
      forestlab.say("");
      if (as === "test") forestlab.set({ test: token });
      else if (as === "rows") forestlab.actions.predictFile(token);
      else if (document.querySelector("[data-keeps-form]")) forestlab.actions.set({ data: `upload:${token}` });
      else forestlab.go(`/new?data=upload:${token}`);
    };
    request.send(file);
  }

  chooser.addEventListener("change", () => {
    if (chooser.files.length) upload(chooser.files[0], purpose);
    chooser.value = "";
  });

  for (const type of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(type, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      const place = event.target.closest?.("[data-drop]");
      document.body.classList.toggle("dropping", type === "dragover" && !place);
      place?.classList.toggle("taking", type === "dragover");
      const usual = location.pathname === "/predict" && document.querySelector("[data-takes-rows]") ? "rows" : "data";
      if (type === "drop") upload(event.dataTransfer.files[0], place?.dataset.drop ?? usual);
    });
  }

  Object.assign(forestlab.actions, {
    upload(as) {
      purpose = as;
      chooser.click();
    },
    startSweep() {
      // What was typed in the last moment has not reached the address yet.
      const query = new URLSearchParams(location.search);
      for (const input of document.querySelectorAll(".fields input")) query.set(JSON.parse(input.id).param, input.value);
      return forestlab.startJob(`/api/sweeps?${query}`, {}, { open: "once begun" });
    },
  });
})();
